"""Cheap tests for whether Python source can matter. This module does not import libcst."""

SMPROF_WORDS = ("smprof", "smppy")
OUTPUT_WORDS = ("smpraw", "DetailedProfilerProcessing")
REQUEST_WORDS = ("CPUProfilingDuration", "SMPFileRotationSecs", "detailed-profiler-processing")
SDK_WORDS = ("Profiler", "profile_params", "get_default_profiler_processing_job")
TRAINING_WORDS = (
    *("backward", ".fit(", ".fit_generator(", ".train(", "train_on_batch", "GradientTape"),
    *("torch", "Trainer", "tensorflow", "keras", "jax", "flax"),
)


def mentions(source: str, words: tuple[str, ...]) -> bool:
    return any(word in source for word in words)


def may_matter(source: str, *, instrument: bool = False) -> bool:
    """False only for source that the Python codemods would leave without a finding."""
    return (
        mentions(source, SMPROF_WORDS + OUTPUT_WORDS + REQUEST_WORDS)
        or ("sagemaker" in source and mentions(source, SDK_WORDS))
        or (instrument and mentions(source, TRAINING_WORDS))
    )
