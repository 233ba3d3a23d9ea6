# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an election is not reported, and a lasting lack of a leader is
    interval: 1m
    input_series:
      - {series: 'morrow_is_leader{job="m", instance="a"}', values: '1 1 0 0 0 0 0 0'}
      - {series: 'morrow_is_leader{job="m", instance="b"}', values: '0 0 0 1 1 0 0 0'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MorrowNoLeader, exp_alerts: []}
      - {eval_time: 4m, alertname: MorrowNoLeader, exp_alerts: []}
      - eval_time: 7m
        alertname: MorrowNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: m}
            exp_annotations:
              summary: "No node leads, or none can be scraped."
              action: "Start the nodes that are down, or mend the network, until a majority can reach each other."

  - name: a group's trouble is reported only in a cluster that has several
    interval: 1m
    input_series:
      - {series: 'morrow_group_is_leader{job="one", instance="a", group="0"}', values: '0x20'}
      - {series: 'morrow_group_is_leader{job="m", instance="a", group="0"}', values: '1x20'}
      - {series: 'morrow_group_is_leader{job="m", instance="b", group="0"}', values: '0x20'}
      - {series: 'morrow_group_is_leader{job="m", instance="b", group="1"}', values: '1 0x19'}
      - {series: 'morrow_group_voters{job="m", instance="a", group="0"}', values: '3x20'}
      - {series: 'morrow_group_voters_caught_up{job="m", instance="a", group="0"}', values: '2x20'}
      - {series: 'morrow_group_diverged{job="m", instance="a", group="0"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 5m, alertname: MorrowGroupShortOfReplicas, exp_alerts: []}
      - eval_time: 5m
        alertname: MorrowGroupNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: m, group: "1"}
            exp_annotations:
              summary: "Group 1 has no leader, so its partitions have stopped."
              action: "Find its nodes with `morrow cluster`, and start them. If they are lost, recover the group."
      - eval_time: 16m
        alertname: MorrowGroupShortOfReplicas
        exp_alerts:
          - exp_labels: {severity: warning, job: m, group: "0"}
            exp_annotations:
              summary: "A voter of group 0 is down or behind."
              action: "Start that node, or remove it so that its replicas are made elsewhere."
      - eval_time: 5m
        alertname: MorrowGroupStatesDiffer
        exp_alerts:
          - exp_labels: {severity: critical, job: m, group: "0"}
            exp_annotations:
              summary: "The replicas of group 0 differ, and have not been repaired."
              action: "Start any node that is down, so that a majority can decide. Failing that, choose the node to keep, and replace the others."

  - name: the loss of every node counts as no leader
    interval: 1m
    input_series:
      - {series: 'morrow_is_leader{job="m", instance="a"}', values: '1 1 stale'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MorrowNoLeader, exp_alerts: []}
      - eval_time: 4m
        alertname: MorrowNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No node leads, or none can be scraped."
              action: "Start the nodes that are down, or mend the network, until a majority can reach each other."

  - name: a node that stays down is reported, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'morrow_member_healthy{job="m", instance="a", node="n2"}', values: '0x10'}
      - {series: 'morrow_member_healthy{job="m", instance="a", node="n3"}', values: '1 1 1 1 0 0 1x4'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MorrowNodeDown, exp_alerts: []}
      - eval_time: 5m
        alertname: MorrowNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, job: m, node: n2}
            exp_annotations:
              summary: "Node n2 does not answer the leader."
              action: "Start it again. If it is gone for good, remove it and add another."

  - name: a late topic is reported through a change of leader
    interval: 1m
    input_series:
      - {series: 'morrow_oldest_overdue_seconds{job="m", instance="a", topic="orders"}', values: '400+60x2 stale'}
      - {series: 'morrow_oldest_overdue_seconds{job="m", instance="b", topic="orders"}', values: '_ _ _ 580+60x5'}
      - {series: 'morrow_oldest_overdue_seconds{job="m", instance="a", topic="busy"}', values: '20x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MorrowMessagesOverdue, exp_alerts: []}
      - eval_time: 5m
        alertname: MorrowMessagesOverdue
        exp_alerts:
          - exp_labels: {severity: warning, job: m, topic: orders}
            exp_annotations:
              summary: "orders holds a message that came due over 5 minutes ago."
              action: "Open the topic in the console, and find the subscription that is behind. Resume it, or start or add workers."

  - name: dead letters are reported from the first scrape, through a change of leader, and until they are gone
    interval: 1m
    input_series:
      - {series: 'morrow_subscription_dead_letters{job="m", instance="a", topic="orders", subscription="mail"}', values: '3x59 stale'}
      - {series: 'morrow_subscription_dead_letters{job="m", instance="b", topic="orders", subscription="mail"}', values: '_x61 3x28 0x10'}
      - {series: 'morrow_subscription_dead_letters{job="m", instance="a", topic="orders", subscription="audit"}', values: '0x100'}
    alert_rule_test:
      - eval_time: 0m
        alertname: MorrowDeadLettersGrowing
        exp_alerts:
          - &letters
            exp_labels: {severity: warning, job: m, topic: orders, subscription: mail}
            exp_annotations:
              summary: "Dead letters of orders are waiting, from its subscription mail."
              action: "Read their reasons in the console, mend the cause, and redrive or cancel them."
      - {eval_time: 60m, alertname: MorrowDeadLettersGrowing, exp_alerts: [*letters]}
      - {eval_time: 89m, alertname: MorrowDeadLettersGrowing, exp_alerts: [*letters]}
      - {eval_time: 93m, alertname: MorrowDeadLettersGrowing, exp_alerts: []}

  - name: calls that fail by the cluster's fault are reported, and a failover and callers' mistakes are not
    interval: 1m
    input_series:
      - {series: 'morrow_calls_total{job="m", instance="a", door="api", call="Schedule", code="ok"}', values: '0+90x20'}
      - {series: 'morrow_calls_total{job="m", instance="b", door="api", call="Schedule", code="unavailable"}', values: '0+10x20'}
      - {series: 'morrow_calls_total{job="m", instance="a", door="api", call="Ack", code="ok"}', values: '0+90x20'}
      - {series: 'morrow_calls_total{job="m", instance="a", door="api", call="Ack", code="unavailable"}', values: '0 500x20'}
      - {series: 'morrow_calls_total{job="m", instance="a", door="api", call="Get", code="not_found"}', values: '0+90x20'}
    alert_rule_test:
      - {eval_time: 5m, alertname: MorrowCallsFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: MorrowCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: m, door: api, call: Schedule}
            exp_annotations:
              summary: "Over 5% of Schedule calls fail by the cluster's fault."
              action: "Run `morrow cluster`, and read the nodes' logs."

  - name: a node that stays behind is reported, and one with no leader is not
    interval: 1m
    input_series:
      - {series: 'morrow_ready{job="m", instance="a"}', values: '0x10'}
      - {series: 'morrow_has_leader{job="m", instance="a"}', values: '1x10'}
      - {series: 'morrow_ready{job="m", instance="b"}', values: '0x10'}
      - {series: 'morrow_has_leader{job="m", instance="b"}', values: '0x10'}
      - {series: 'morrow_ready{job="m", instance="c"}', values: '1x10'}
      - {series: 'morrow_has_leader{job="m", instance="c"}', values: '1x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MorrowNodeLagging, exp_alerts: []}
      - eval_time: 6m
        alertname: MorrowNodeLagging
        exp_alerts:
          - exp_labels: {severity: warning, job: m, instance: a}
            exp_annotations:
              summary: "a has a leader but has not caught up."
              action: "Check its disk and network. If its morrow_member_lag_entries is falling, let it finish. Restart no other node meanwhile."

  - name: damage is reported unless it is repaired
    interval: 1m
    input_series:
      - {series: 'morrow_ledgers_damaged{job="m", instance="a"}', values: '1x10'}
      - {series: 'morrow_ledgers_damaged{job="m", instance="b"}', values: '1 1 0x8'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MorrowLedgerDamaged, exp_alerts: []}
      - eval_time: 6m
        alertname: MorrowLedgerDamaged
        exp_alerts:
          - exp_labels: {severity: critical, job: m, instance: a}
            exp_annotations:
              summary: "a has a damaged ledger that it has not been able to repair."
              action: "Repair needs another node with a good copy, so start any that is down. Check the disk. With no good copy, restore a backup."

  - name: a clock that is behind is reported
    interval: 1m
    input_series:
      - {series: 'morrow_member_clock_offset_seconds{job="m", instance="a", node="n2"}', values: '-1.5x10'}
      - {series: 'morrow_member_clock_offset_seconds{job="m", instance="a", node="n3"}', values: '0.2x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MorrowClockSkew, exp_alerts: []}
      - eval_time: 6m
        alertname: MorrowClockSkew
        exp_alerts:
          - exp_labels: {severity: warning, job: m, node: n2}
            exp_annotations:
              summary: "The clock of node n2 is over a second from the leader's."
              action: "Mend time synchronization on it, or on the leader if all others are named. Due times follow the leader's clock."

  - name: a large disk is judged by its share and a small one by its bytes
    interval: 1m
    input_series:
      - {series: 'morrow_disk_free_bytes{job="m", instance="a"}', values: '5e10x10'}
      - {series: 'morrow_disk_total_bytes{job="m", instance="a"}', values: '1e12x10'}
      - {series: 'morrow_disk_free_bytes{job="m", instance="b"}', values: '9e8x10'}
      - {series: 'morrow_disk_total_bytes{job="m", instance="b"}', values: '4e9x10'}
      - {series: 'morrow_disk_free_bytes{job="m", instance="c"}', values: '2e11x10'}
      - {series: 'morrow_disk_total_bytes{job="m", instance="c"}', values: '1e12x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MorrowDiskLow, exp_alerts: []}
      - eval_time: 6m
        alertname: MorrowDiskLow
        exp_alerts:
          - exp_labels: {severity: warning, job: m, instance: a}
            exp_annotations:
              summary: "a has under 10% or 1 GiB of its disk free."
              action: "Add space, or purge what is not needed. Once any node is under --min-free-disk, Schedule is refused."
          - exp_labels: {severity: warning, job: m, instance: b}
            exp_annotations:
              summary: "b has under 10% or 1 GiB of its disk free."
              action: "Add space, or purge what is not needed. Once any node is under --min-free-disk, Schedule is refused."

  - name: a difference that lasts is reported through a change of leader, and one that is repaired is not
    interval: 1m
    input_series:
      - {series: 'morrow_member_diverged{job="m", instance="a", node="n2"}', values: '0 1 stale'}
      - {series: 'morrow_member_diverged{job="m", instance="b", node="n2"}', values: '_ _ 1 1'}
      - {series: 'morrow_member_diverged{job="m", instance="b", node="n3"}', values: '0 0 1 0'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MorrowStatesDiffer, exp_alerts: []}
      - eval_time: 2m
        alertname: MorrowStatesDiffer
        exp_alerts:
          - exp_labels: {severity: critical, job: m, node: n2}
            exp_annotations:
              summary: "The state of node n2 differs from another's, and it has not been repaired."
              action: "Start any node that is down, so that a majority can decide. Failing that, choose the node to keep, and replace the others."

  - name: a repair is reported until its evidence is taken away
    interval: 1m
    input_series:
      - {series: 'morrow_quarantine{job="m", instance="a"}', values: '0 1 1 0'}
    alert_rule_test:
      - {eval_time: 0m, alertname: MorrowNodeQuarantined, exp_alerts: []}
      - eval_time: 1m
        alertname: MorrowNodeQuarantined
        exp_alerts:
          - exp_labels: {severity: critical, job: m, instance: a}
            exp_annotations:
              summary: "The state of a diverged from the majority's, and was replaced."
              action: "Test its memory and disk, and report it. Then move the quarantine folder out of its data folder."
      - {eval_time: 3m, alertname: MorrowNodeQuarantined, exp_alerts: []}

  - name: pushes that mostly fail are reported, and a few failures or an idle topic are not
    interval: 1m
    input_series:
      - {series: 'morrow_push_requests_total{job="m", topic="down", result="failed"}', values: '0+10x30'}
      - {series: 'morrow_push_requests_total{job="m", topic="down", result="ok"}', values: '0+0x30'}
      - {series: 'morrow_push_requests_total{job="m", topic="fine", result="failed"}', values: '0+10x30'}
      - {series: 'morrow_push_requests_total{job="m", topic="fine", result="ok"}', values: '0+100x30'}
      - {series: 'morrow_push_requests_total{job="m", topic="idle", result="failed"}', values: '5+0x30'}
      - {series: 'morrow_push_requests_total{job="m", topic="idle", result="ok"}', values: '0+0x30'}
    alert_rule_test:
      - {eval_time: 10m, alertname: MorrowPushFailing, exp_alerts: []}
      - eval_time: 20m
        alertname: MorrowPushFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: m, topic: down}
            exp_annotations:
              summary: "Most pushes of down are failing."
              action: "Read the latest errors with `morrow subscription get`. If the receiver will be down for long, pause the subscription to save its attempts."

  - name: a fetch that stays undone is reported, and a passing one is not
    interval: 1m
    input_series:
      - {series: 'morrow_cold_unfetched_bytes{job="m", instance="a"}', values: '0 262144x90'}
      - {series: 'morrow_cold_unfetched_bytes{job="m", instance="b"}', values: '0 262144 0x90'}
    alert_rule_test:
      - {eval_time: 3m, alertname: MorrowColdFetchBehind, exp_alerts: []}
      - eval_time: 10m
        alertname: MorrowColdFetchBehind
        exp_alerts:
          - exp_labels: {severity: critical, job: m, instance: a}
            exp_annotations:
              summary: "a cannot fetch cold messages ahead of their time."
              action: "Read its log, and mend the object store or free its disk. morrow_cold_unfetched_due_seconds is the time that is left."

  - name: a store that mostly fails is reported, and a few failures are not
    interval: 1m
    input_series:
      - {series: 'morrow_store_requests_total{job="m", instance="a", op="get"}', values: '0+10x90'}
      - {series: 'morrow_store_failures_total{job="m", instance="a", op="get"}', values: '0+9x90'}
      - {series: 'morrow_store_requests_total{job="m", instance="b", op="get"}', values: '0+10x90'}
      - {series: 'morrow_store_failures_total{job="m", instance="b", op="get"}', values: '0+1x90'}
    alert_rule_test:
      - {eval_time: 3m, alertname: MorrowStoreFailing, exp_alerts: []}
      - eval_time: 10m
        alertname: MorrowStoreFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: m, instance: a}
            exp_annotations:
              summary: "Most requests of a to the object store are failing."
              action: "Read its log for the store's answer, and check its credentials and its network."

  - name: uploads that wait for an hour are reported, and those of a bulk load are not
    interval: 1m
    input_series:
      - {series: 'morrow_cold_offload_pending_bytes{job="m", instance="a"}', values: '0 1000x90'}
      - {series: 'morrow_cold_offload_pending_bytes{job="m", instance="b"}', values: '0 1000x30 0x60'}
    alert_rule_test:
      - {eval_time: 3m, alertname: MorrowOffloadBehind, exp_alerts: []}
      - eval_time: 65m
        alertname: MorrowOffloadBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: m, instance: a}
            exp_annotations:
              summary: "a has had ledgers waiting for their upload for an hour."
              action: "Read its log. Until they are uploaded they stay on every disk, so watch the free space."

  - name: MorrowShippingBehind waits out a moment, and then fires
    interval: 1m
    input_series:
      - {series: 'morrow_ship_lag_seconds{job="m", instance="a", group="0"}', values: '1 1 70+60x10'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MorrowShippingBehind, exp_alerts: []}
      - eval_time: 8m
        alertname: MorrowShippingBehind
        exp_alerts:
          - exp_labels: {severity: critical, job: m}
            exp_annotations:
              summary: "What was written in the last minute or more is not in the object store."
              action: "Read the leaders' logs, and mend the store or the way to it. A first shipment is behind until its ledgers are uploaded."

  - name: MorrowStandbyBehind waits out a moment, and then fires
    interval: 1m
    input_series:
      - {series: 'morrow_standby_lag_seconds{job="m", instance="a"}', values: '1 1 70+60x10'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MorrowStandbyBehind, exp_alerts: []}
      - eval_time: 8m
        alertname: MorrowStandbyBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: m, instance: a}
            exp_annotations:
              summary: "The standby is over a minute behind."
              action: "If its source ships on time, read its log. If the source is lost, promote it."

  - name: MorrowFenced waits out a moment, and then fires
    interval: 1m
    input_series:
      - {series: 'morrow_fenced{job="m", instance="a"}', values: '0 0 1+0x10'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MorrowFenced, exp_alerts: []}
      - eval_time: 8m
        alertname: MorrowFenced
        exp_alerts:
          - exp_labels: {severity: critical, job: m}
            exp_annotations:
              summary: "A standby was promoted in the place of this cluster, which takes and delivers nothing."
              action: "Send the clients to the promoted cluster. Export what it lacks, and stop this one."

  - name: MorrowFenceOwed waits out a moment, and then fires
    interval: 1m
    input_series:
      - {series: 'morrow_fence_owed{job="m", instance="a"}', values: '0 0 1+0x10'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MorrowFenceOwed, exp_alerts: []}
      - eval_time: 8m
        alertname: MorrowFenceOwed
        exp_alerts:
          - exp_labels: {severity: critical, job: m, instance: a}
            exp_annotations:
              summary: "The cluster that this one has replaced is not fenced, and may deliver too."
              action: "Keep the old nodes from running, and mend the way to the object store."
