# Give each cluster a `job` of its own. docs/monitoring.md describes the metrics.
groups:
  - name: morrow
    rules:
      # absent() covers the loss of every node, if this Prometheus watches one cluster.
      - alert: MorrowNoLeader
        expr: max by (job) (morrow_is_leader) == 0 or absent(morrow_is_leader)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node leads, or none can be scraped."
          action: "Start the nodes that are down, or mend the network, until a majority can reach each other."

      # With one group, the other alerts say it all.
      - alert: MorrowGroupNoLeader
        expr: max by (job, group) (morrow_group_is_leader) == 0 and on (job) morrow_group_is_leader{group!="0"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.group }} has no leader, so its partitions have stopped."
          action: "Find its nodes with `morrow cluster`, and start them. If they are lost, recover the group."

      - alert: MorrowGroupShortOfReplicas
        expr: max by (job, group) (morrow_group_voters - morrow_group_voters_caught_up) > 0 and on (job) morrow_group_is_leader{group!="0"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A voter of group {{ $labels.group }} is down or behind."
          action: "Start that node, or remove it so that its replicas are made elsewhere."

      # The leader reports on members and topics. Leaving out `instance` keeps an alert going through a change of leader.
      - alert: MorrowNodeDown
        expr: min by (job, node) (morrow_member_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} does not answer the leader."
          action: "Start it again. If it is gone for good, remove it and add another."

      # Dead letters are always past due, so the metric is 0 for a dead-letter topic with no subscription.
      - alert: MorrowMessagesOverdue
        expr: max by (job, topic) (morrow_oldest_overdue_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} holds a message that came due over 5 minutes ago."
          action: "Open the topic in the console, and find the subscription that is behind. Resume it, or start or add workers."

      # Its name is the first release's, which routes and silences may use. The two minutes outlast a change of leader.
      - alert: MorrowDeadLettersGrowing
        expr: max by (job, topic, subscription) (max_over_time(morrow_subscription_dead_letters[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Dead letters of {{ $labels.topic }} are waiting, from its subscription {{ $labels.subscription }}."
          action: "Read their reasons in the console, mend the cause, and redrive or cancel them."

      - alert: MorrowNodeLagging
        expr: morrow_ready == 0 and morrow_has_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a leader but has not caught up."
          action: "Check its disk and network. If its morrow_member_lag_entries is falling, let it finish. Restart no other node meanwhile."

      # A node repairs a ledger by itself, so only lasting damage needs a person.
      - alert: MorrowLedgerDamaged
        expr: morrow_ledgers_damaged > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a damaged ledger that it has not been able to repair."
          action: "Repair needs another node with a good copy, so start any that is down. Check the disk. With no good copy, restore a backup."

      - alert: MorrowClockSkew
        expr: max by (job, node) (abs(morrow_member_clock_offset_seconds)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of node {{ $labels.node }} is over a second from the leader's."
          action: "Mend time synchronization on it, or on the leader if all others are named. Due times follow the leader's clock."

      - alert: MorrowDiskLow
        expr: morrow_disk_free_bytes < 0.1 * morrow_disk_total_bytes or morrow_disk_free_bytes < 2 ^ 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 10% or 1 GiB of its disk free."
          action: "Add space, or purge what is not needed. Once any node is under --min-free-disk, Schedule is refused."

      # A majority repairs the odd node within seconds, so what lasts has no majority to decide it.
      - alert: MorrowStatesDiffer
        expr: max by (job, node) (morrow_member_diverged) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The state of node {{ $labels.node }} differs from another's, and it has not been repaired."
          action: "Start any node that is down, so that a majority can decide. Failing that, choose the node to keep, and replace the others."

      - alert: MorrowGroupStatesDiffer
        expr: max by (job, group) (morrow_group_diverged) == 1 and on (job) morrow_group_is_leader{group!="0"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The replicas of group {{ $labels.group }} differ, and have not been repaired."
          action: "Start any node that is down, so that a majority can decide. Failing that, choose the node to keep, and replace the others."

      - alert: MorrowNodeQuarantined
        expr: morrow_quarantine == 1
        labels: {severity: critical}
        annotations:
          summary: "The state of {{ $labels.instance }} diverged from the majority's, and was replaced."
          action: "Test its memory and disk, and report it. Then move the quarantine folder out of its data folder."

      - alert: MorrowPushFailing
        expr: sum by (job, topic) (rate(morrow_push_requests_total{result="failed"}[10m])) > sum by (job, topic) (rate(morrow_push_requests_total{result="ok"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most pushes of {{ $labels.topic }} are failing."
          action: "Read the latest errors with `morrow subscription get`. If the receiver will be down for long, pause the subscription to save its attempts."

      - alert: MorrowColdFetchBehind
        expr: morrow_cold_unfetched_bytes > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot fetch cold messages ahead of their time."
          action: "Read its log, and mend the object store or free its disk. morrow_cold_unfetched_due_seconds is the time that is left."

      - alert: MorrowStoreFailing
        expr: sum by (job, instance) (increase(morrow_store_failures_total[10m])) > 0.5 * sum by (job, instance) (increase(morrow_store_requests_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most requests of {{ $labels.instance }} to the object store are failing."
          action: "Read its log for the store's answer, and check its credentials and its network."

      - alert: MorrowOffloadBehind
        expr: morrow_cold_offload_pending_bytes > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had ledgers waiting for their upload for an hour."
          action: "Read its log. Until they are uploaded they stay on every disk, so watch the free space."

      - alert: MorrowShippingBehind
        expr: max by (job) (morrow_ship_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "What was written in the last minute or more is not in the object store."
          action: "Read the leaders' logs, and mend the store or the way to it. A first shipment is behind until its ledgers are uploaded."

      - alert: MorrowStandbyBehind
        expr: morrow_standby_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The standby is over a minute behind."
          action: "If its source ships on time, read its log. If the source is lost, promote it."

      - alert: MorrowFenced
        expr: max by (job) (morrow_fenced) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A standby was promoted in the place of this cluster, which takes and delivers nothing."
          action: "Send the clients to the promoted cluster. Export what it lacks, and stop this one."

      - alert: MorrowFenceOwed
        expr: morrow_fence_owed == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The cluster that this one has replaced is not fenced, and may deliver too."
          action: "Keep the old nodes from running, and mend the way to the object store."

      # A caller's own mistakes do not count, and a failover ends sooner.
      - alert: MorrowCallsFailing
        expr: |
          sum by (job, door, call) (rate(morrow_calls_total{code=~"internal|unknown|unavailable|InternalFailure|ServiceUnavailable"}[5m]))
            > 0.05 * sum by (job, door, call) (rate(morrow_calls_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.call }} calls fail by the cluster's fault."
          action: "Run `morrow cluster`, and read the nodes' logs."
