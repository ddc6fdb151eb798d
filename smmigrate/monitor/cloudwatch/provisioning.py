"""What CloudFormation does with the caller's own permissions, to make and delete the resources.

Its handlers read back every setting of a resource, also those that the template leaves out.
"""


def _actions(service: str, names: str) -> list[str]:
    return [f"{service}:{name}" for name in names.split()]


_TAGS = "ListTagsForResource TagResource UntagResource"

PERMISSIONS: tuple[str, ...] = (
    *_actions("cloudwatch", f"DeleteAlarms DescribeAlarms PutMetricAlarm {_TAGS}"),
    *_actions("cloudwatch", "DeleteDashboards GetDashboard PutDashboard"),
    *_actions("events", f"DeleteRule DescribeRule PutRule {_TAGS}"),
    *_actions("events", "ListTargetsByRule PutTargets RemoveTargets"),
    *_actions("sns", f"CreateTopic DeleteTopic GetTopicAttributes SetTopicAttributes {_TAGS}"),
    *_actions("sns", "GetSubscriptionAttributes ListSubscriptionsByTopic Subscribe Unsubscribe"),
    *_actions("sns", "GetDataProtectionPolicy"),
    # The rest is for the function.
    *_actions("logs", f"CreateLogGroup DeleteLogGroup DescribeLogGroups {_TAGS}"),
    *_actions("logs", "PutRetentionPolicy DeleteDataProtectionPolicy GetDataProtectionPolicy"),
    *_actions("logs", "DescribeIndexPolicies DescribeResourcePolicies"),
    *_actions("lambda", "CreateFunction DeleteFunction GetFunction ListTags TagResource"),
    *_actions("lambda", "UntagResource UpdateFunctionCode UpdateFunctionConfiguration"),
    *_actions("lambda", "AddPermission GetPolicy RemovePermission"),
    *_actions("lambda", "GetFunctionCodeSigningConfig GetFunctionRecursionConfig"),
    *_actions("lambda", "GetFunctionScalingConfig GetRuntimeManagementConfig"),
    *_actions("iam", "CreateRole DeleteRole GetRole PassRole TagRole UntagRole"),
    *_actions("iam", "DeleteRolePolicy DetachRolePolicy GetRolePolicy PutRolePolicy"),
    *_actions("iam", "ListAttachedRolePolicies ListRolePolicies ListRoleTags"),
)
