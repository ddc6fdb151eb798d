"""A dashboard and alarms for SageMaker training jobs, as one CloudFormation stack."""
