# A unit as sections and keys. A list is a command line.
Unit:
  Description: ${description}
  Wants: network-online.target
  After: ${after}
Service:
  Type: ${type}
  EnvironmentFile: ${environmentFile}
  ExecStart: ${command}
  Restart: always
  RestartSec: 5
  # etcd is ready only once it has a quorum, which may wait for another node.
  TimeoutStartSec: infinity
  LimitNOFILE: 1048576
Install:
  WantedBy: multi-user.target
