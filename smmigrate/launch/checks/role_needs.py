"""What a request needs its role to be allowed, on the very resources that it names."""

import json
from collections.abc import Iterator, Mapping

from smmigrate.aws.clients import Json
from smmigrate.aws.ecr import Image
from smmigrate.aws.s3 import S3Uri
from smmigrate.aws.simulation import Need
from smmigrate.launch import mlflow_logger
from smmigrate.launch.checks import locations

_LOG_GROUP = "/aws/sagemaker/TrainingJobs"
_PULL = ("ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer")
_NETWORK = ("ec2:CreateNetworkInterface", "ec2:CreateNetworkInterfacePermission")
_NETWORK_READS = ("ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets", "ec2:DescribeVpcs")
_MLFLOW_CALLS = ("GetExperimentByName", "CreateExperiment", "SearchRuns", "CreateRun", "GetRun")
_MLFLOW_SERVER = tuple(f"sagemaker-mlflow:{it}" for it in (*_MLFLOW_CALLS, "LogBatch", "UpdateRun"))


def needs(request: Json, region: str, samples: Mapping[S3Uri, S3Uri]) -> Iterator[Need]:
    """`samples` gives an object under an input, where one is known."""
    _, partition, _, _, account, _ = request["RoleArn"].split(":", 5)
    job = request["TrainingJobName"]

    def need(actions: tuple[str, ...], resource: str, *context: tuple[str, str]) -> Need:
        arn = resource if resource == "*" else f"arn:{partition}:{resource}"
        always = (("aws:RequestedRegion", region), ("aws:SecureTransport", "true"))
        return Need(actions, arn, (*always, *context))

    def on_object(uri: S3Uri, *actions: str) -> Need:
        return need(actions, f"s3:::{uri.bucket}/{uri.key}")

    def listing(uri: S3Uri) -> Need:
        return need(("s3:ListBucket",), f"s3:::{uri.bucket}", ("s3:prefix", uri.key))

    for uri in locations.inputs(request).values():
        yield listing(uri)
        yield on_object(samples.get(uri, uri / "*"), "s3:GetObject")
    if archive := request.get("HyperParameters", {}).get("sagemaker_submit_directory"):
        yield on_object(S3Uri.parse(json.loads(archive)), "s3:GetObject")
    yield on_object(locations.output(request) / job / "output/model.tar.gz", "s3:PutObject")
    if checkpoints := locations.checkpoints(request):
        yield listing(checkpoints / "")
        yield on_object(checkpoints / "*", "s3:GetObject", "s3:PutObject")
    if traces := locations.synced_traces(request):
        yield on_object(traces / "*", "s3:PutObject")
    if image := Image.parse(request["AlgorithmSpecification"]["TrainingImage"]):
        yield need(_PULL, f"ecr:{image.region}:{image.registry}:repository/{image.repository}")
        yield need(("ecr:GetAuthorizationToken",), "*")
    stream = f"logs:{region}:{account}:log-group:{_LOG_GROUP}:log-stream:{job}/algo-1"
    yield need(("logs:CreateLogStream", "logs:PutLogEvents"), stream)
    yield need(("cloudwatch:PutMetricData",), "*", ("cloudwatch:namespace", _LOG_GROUP))
    if "VpcConfig" in request:
        yield need(_NETWORK, f"ec2:{region}:{account}:network-interface/*")
        yield need(_NETWORK_READS, "*")
    for actions, arn in _for_mlflow(request.get("Environment", {})):
        yield need(actions, arn.split(":", 2)[2])


def _for_mlflow(environment: Mapping[str, str]) -> Iterator[tuple[tuple[str, ...], str]]:
    uri = environment.get(mlflow_logger.URI, "")
    # With that variable, AWS's plugin calls MLflow as another role.
    if uri.startswith("arn:") and "SAGEMAKER_MLFLOW_ASSUME_ROLE_ARN" not in environment:
        yield ("sagemaker:CallMlflowAppApi",) if ":mlflow-app/" in uri else _MLFLOW_SERVER, uri
    if secret := environment.get(mlflow_logger.SECRET):
        yield ("secretsmanager:GetSecretValue",), secret
