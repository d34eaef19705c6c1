issuer:
  url: ${issuer}
  discoveryURL: ${discoveryURL}
  certificateAuthority: ${trust}
  audiences: ${audiences}
  audienceMatchPolicy: MatchAny
claimValidationRules: ${claimRules}
claimMappings:
  username:
    claim: ${usernameClaim}
    prefix: ${usernamePrefix}
  groups: ${groups}
# With an empty prefix, the provider could otherwise make anyone a node or a master.
userValidationRules:
  - expression: "!user.username.startsWith('system:')"
    message: the user name may not start with "system:"
  - expression: "user.groups.all(group, !group.startsWith('system:'))"
    message: no group may start with "system:"
