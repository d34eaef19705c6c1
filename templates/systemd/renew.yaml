Unit:
  Description: Renew the Kubernetes certificates that are due
  After: time-sync.target
Service:
  Type: oneshot
  ExecStart: ${command}
---
Unit:
  Description: Renew Kubernetes certificates daily
Timer:
  OnCalendar: daily
  # So that control planes do not all restart at once.
  RandomizedDelaySec: 6h
  Persistent: true
Install:
  WantedBy: timers.target
