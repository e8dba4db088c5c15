# For `promtool test rules`. Each alert fires for the host "ill", and not for "well".
rule_files: [../../conf/prometheus-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="profd", instance="ill"}', values: 0x70}
      - {series: 'up{job="profd", instance="well"}', values: 1x70}
      - {series: 'profd_samples_total{instance="ill"}', values: 0+1000x70}
      - {series: 'profd_samples_total{instance="well"}', values: 0+1000x70}
      - {series: 'profd_lost_samples_total{instance="ill", cause="ring_full"}', values: 0+6x70}
      - {series: 'profd_lost_samples_total{instance="ill", cause="store_full"}', values: 0+6x70}
      - {series: 'profd_lost_samples_total{instance="well", cause="ring_full"}', values: 0+9x70}
      - {series: 'profd_database_queued_buckets{instance="ill"}', values: 0+12x70}
      - {series: 'profd_database_queued_buckets{instance="well"}', values: 1x70}
      - {series: 'profd_job_failing{instance="ill", name="expiry"}', values: 1x70}
      - {series: 'profd_job_failing{instance="well", name="expiry"}', values: 0x55 1x14}
      - {series: 'profd_cut_stacks_total{instance="ill", cause="no_rules"}', values: 0+110x70}
      - {series: 'profd_cut_stacks_total{instance="well", cause="no_rules"}', values: 0+90x70}
      - {series: 'profd_wait_seconds_total{instance="ill", comm="db", cause="disk"}', values: 0+540x70}
      - {series: 'profd_wait_seconds_total{instance="well", comm="db", cause="disk"}', values: 0+420x70}
      - {series: 'profd_wait_seconds_total{instance="well", comm="db", cause="idle"}', values: 0+6000x70}
    alert_rule_test:
      - {eval_time: 4m, alertname: ProfdDown}
      - eval_time: 1h
        alertname: ProfdDown
        exp_alerts:
          - exp_labels: {job: profd, instance: ill, severity: warning}
            exp_annotations:
              summary: "profd on ill does not answer, so an incident there would leave no profile"
      - eval_time: 1h
        alertname: ProfdLosingSamples
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations: {summary: "profd on ill loses over 1% of its samples: see profctl status"}
      - eval_time: 1h
        alertname: ProfdCannotStore
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations: {summary: "profd on ill cannot write its database: see profctl status"}
      - eval_time: 1h
        alertname: ProfdStacksCut
        exp_alerts:
          - exp_labels: {instance: ill, severity: info}
            exp_annotations: {summary: "over 10% of the stacks on ill are cut: see profctl symbols"}
      - eval_time: 1h
        alertname: ThreadsStuck
        exp_alerts:
          - exp_labels: {instance: ill, comm: db, cause: disk, severity: warning}
            exp_annotations:
              summary: "over 8 threads of db on ill wait for disk: see profctl why --since 30m"
      - eval_time: 1h
        alertname: ProfdJobFailing
        exp_alerts:
          - exp_labels: {instance: ill, name: expiry, severity: warning}
            exp_annotations: {summary: "profd's expiry on ill keeps failing: see profctl status"}
