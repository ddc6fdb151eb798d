"""What a kernel's name says of its precision and of its use of Tensor Cores."""

import re

# In order: a kernel that names several types gets the narrowest, since it accumulates in the rest.
_PRECISIONS = {
    "fp4": r"(mx|nv)fp4|e2m1",
    "fp8": r"e4m3|e5m2|float8|__nv_fp8|__hip_fp8|^cijk_\w{9}_(f8|b8)",
    "int8": r"i8816|i16832|i8i8|s8s8|igemm_int8|imma_|_int8_(gemm|conv)|^cijk_\w{9}_i8",
    "bf16": r"bf16|bfloat16|df16b|^nvjet_(sm\d+_)?t|^cijk_\w{9}_b(bs|ss|b)_",
    "fp16": r"(?<![a-z])(fp?16|half(_t|2)?\b|hgemm|hcudnn|h(884|1688|16816))|float16"
    r"|\dhalf(_t|e)|^nvjet_(sm\d+_)?h|^cijk_\w{9}_h(hs|ss|b|bh)_",
    # CUTLASS leaves the type out of a Tensor Core product of float32 matrices.
    "tf32": r"tf32|tfloat32|tensorop_s1688(gemm|fprop|dgrad|wgrad)",
    "fp32": r"(?<![a-z])(fp?32|sgemm|scudnn|g?cgemm)|\bfloat[24]?\b|^cijk_\w{9}_s_?b_",
    "fp64": r"(?<![a-z])(fp?64|dgemm|zgemm|d884)|\bdouble2?\b|^cijk_\w{9}_d_?b_",
}
_PRECISION_PATTERNS = {name: re.compile(pattern) for name, pattern in _PRECISIONS.items()}
_POINTER = re.compile(r"(\w+)(?: const)? ?\*")
_BRACKET = re.compile(r"[()]")

_TENSOR_CORES = re.compile(
    r"tensorop|tensor\d+x\d+|[hwiq]mma|gmma|mfma|(?<![a-z])[hsid](884|1688|8816|16816|16832)"
    r"|warpgroupsize|^nvjet|flash_(fwd|bwd)_(\w+_)?kernel|flashattn(fwd|bwd)sm|_sdpa_sm\d"
    r"|fmha_\w*(f16|bf16)|^cijk_.*_mi\d+x|xdl"
)
_PLAIN_CORES = re.compile(
    r"simt|ffma|sgemm|scudnn|cgemm|gemv|gemmk1|dgrad(2d)?_(alg\d_)?engine|wgrad_alg\d_engine|^cijk_"
)
# Families that multiply no matrices.
_NO_PRODUCTS = re.compile(
    r"at::native::|cub::|thrust::|eigen::|fbgemm_gpu::|split_embedding|elementwise|multi_tensor"
    r"|bn_(fw|bw)|batch_?norm|layer_?norm|rms_?norm|softmax|pooling|nchwtonhwc|nhwctonchw"
    r"|winograd_nonfused|winogradtiles|offsetskernel|splitkreduce|reducesplitk|reduce_wgrad"
    r"|scalepackedtensor|im2col|fft2d|^triton_(poi|red|per)_"
)
_PRODUCT = re.compile(
    r"gemm(?!_gpu)|gemv|matmul|cudnn_\d|cudnn_winograd|fprop|dgrad|(?<!reduce_)wgrad|convolve"
    r"|conv[123]d|^cijk_|^nvjet|flash_(fwd|bwd)|fmha"
)


def precision(name: str) -> str:
    function, parameters = _split(name.lower())
    # A scalar parameter, such as a learning rate, says nothing of the data.
    for text in (function, " ".join(_POINTER.findall(parameters))):
        for found, pattern in _PRECISION_PATTERNS.items():
            if pattern.search(text):
                return found
    return "unknown"


def tensor_cores(name: str) -> bool | None:
    """AMD's Matrix Cores count. None for names that do not say, such as a compiler's."""
    function = _split(name.lower())[0]
    if _TENSOR_CORES.search(function):
        return True
    if _PLAIN_CORES.search(function):
        return False
    return False if _NO_PRODUCTS.search(function) and not multiplies_matrices(name) else None


def multiplies_matrices(name: str) -> bool:
    """Whether this is a matrix product, a convolution or attention."""
    function = _split(name.lower())[0]
    helper = re.search(r"winograd_nonfused|offsetskernel|reducesplitk", function)
    return bool(_PRODUCT.search(function)) and not helper


def _split(name: str) -> tuple[str, str]:
    """The function with its template arguments, and its parameter list."""
    if name.endswith(")"):
        depth = 0
        for bracket in reversed(list(_BRACKET.finditer(name))):
            depth += 1 if bracket.group() == ")" else -1
            if depth == 0:
                return name[: bracket.start()], name[bracket.start() :]
    return name, ""
