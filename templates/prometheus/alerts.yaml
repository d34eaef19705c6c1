# Alert rules for the metrics of `pki status --format prometheus`.
# They compare dates with Prometheus's own clock, so they fire even if pki has stopped running.
groups:
  - name: kube-pki
    rules:
      - alert: PkiCertificateDue
        # A kubelet replaces its own certificate at up to 90% of its life.
        expr: >-
          pki_certificate_due_timestamp_seconds{self_rotating="false"} <= time()
          and pki_certificate_expiry_timestamp_seconds > time()
        # Longer than a daily renewal needs.
        for: 26h
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.path }} is due for renewal'
          description: 'Run pki renew on {{ $labels.instance }}; for a CA, with --include-ca.'
      - alert: PkiCertificateExpiresSoon
        # In its last week, and in the last tenth of its life, so that short lifetimes stay quiet.
        expr: >-
          0 < pki_certificate_expiry_timestamp_seconds - time() < 7 * 86400
          and 10 * (pki_certificate_expiry_timestamp_seconds - time())
          < pki_certificate_expiry_timestamp_seconds - pki_certificate_not_before_timestamp_seconds
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.path }} expires in {{ $value | humanizeDuration }}'
          description: 'Run pki renew on {{ $labels.instance }}, and restart what it names.'
      - alert: PkiCertificateExpired
        expr: pki_certificate_expiry_timestamp_seconds <= time()
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.path }} has expired'
          description: 'Run pki renew on {{ $labels.instance }}; it works with the cluster down.'
      - alert: PkiCertificateNotYetValid
        expr: pki_certificate_not_before_timestamp_seconds > time()
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.path }} is not yet valid'
          description: 'Check the clock of the machine that issued it.'
      - alert: PkiFilesUnreadable
        expr: pki_file_problems > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: 'Some certificates on {{ $labels.instance }} are not watched'
          description: 'pki status names the files that it cannot read.'
      - alert: PkiChangeUnfinished
        expr: pki_unfinished_changes > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: 'A change of credentials on {{ $labels.instance }} was interrupted'
          description: 'Run the command again: it first completes or discards the change.'
      - alert: PkiStatusStale
        expr: time() - pki_status_timestamp_seconds > 2 * 86400
        labels:
          severity: warning
        annotations:
          summary: 'pki status has not run on {{ $labels.instance }} for two days'
          description: 'Check the timer that writes its metrics.'
