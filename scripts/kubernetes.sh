#!/usr/bin/env bash
# Checks the chart, the manifest and rollout.sh against Kubernetes' own API server and controllers, which it
# starts on loopback. No container runs: the script takes the kubelet's part, and says which pods are ready.
# Beside jq, openssl and python3, it needs these on the PATH:
#   micromamba create -n kube -c conda-forge kubernetes-server kubernetes-client kubernetes-helm etcd
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
export KUBECONFIG=$work/config KUBECACHEDIR=$work/cache HELM_CACHE_HOME=$work/cache
started=()
finish() {
	local status=$?
	((status == 0)) || tail -n 5 "$work"/*.log >&2
	# An API server that has lost its etcd takes long to stop in good order.
	disown -a
	kill -KILL "${started[@]}" 2>/dev/null || true
	rm -rf "$work"
}
trap finish EXIT

start() { # PROGRAM ARGUMENT...
	"$@" >"$work/${1##*/}.log" 2>&1 &
	started+=($!)
}

fail() { echo "FAILED: $*" >&2 && exit 1; }

eventually() {
	local deadline=$((SECONDS + 90))
	until "$@" >"$work/wait.log" 2>&1; do
		((SECONDS < deadline)) || fail "never true: $*"
		sleep 0.5
	done
}

start_control_plane() {
	local store peers api token
	read -r store peers api < <(python3 -c '
import socket
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(server.getsockname()[1] for server in servers))')
	token=$(openssl rand -hex 24)
	echo "$token,admin,admin,system:masters" >"$work/tokens"
	openssl genrsa -out "$work/accounts.pem" 2048 2>/dev/null
	start etcd --data-dir "$work/etcd" --listen-client-urls "http://127.0.0.1:$store" --advertise-client-urls "http://127.0.0.1:$store" \
		--listen-peer-urls "http://127.0.0.1:$peers"
	start kube-apiserver --etcd-servers "http://127.0.0.1:$store" --bind-address 127.0.0.1 --secure-port "$api" \
		--advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
		--cert-dir "$work" --token-auth-file "$work/tokens" --authorization-mode RBAC --service-account-issuer check \
		--service-account-key-file "$work/accounts.pem" --service-account-signing-key-file "$work/accounts.pem"
	{
		kubectl config set-cluster check --server "https://127.0.0.1:$api" --certificate-authority "$work/apiserver.crt"
		kubectl config set-credentials check --token "$token"
		kubectl config set-context check --cluster check --user check
		kubectl config use-context check
	} >/dev/null
	eventually kubectl get --raw /readyz
	start kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false --controllers statefulset,disruption,serviceaccount
}

enter() { # NAMESPACE, which admits only pods that meet the strictest standard
	kubectl create namespace "$1"
	kubectl label namespace "$1" pod-security.kubernetes.io/enforce=restricted
	kubectl config set-context --current --namespace "$1"
	eventually kubectl get serviceaccount default
}

is() { # OBJECT FIELD VALUE
	[[ $(kubectl get "$1" --output "jsonpath={$2}") == "$3" ]]
}

report() { # POD True|False
	eventually kubectl patch pod "$1" --subresource status \
		--patch "{\"status\": {\"phase\": \"Running\", \"conditions\": [{\"type\": \"Ready\", \"status\": \"$2\", \"lastTransitionTime\": \"2020-01-01T00:00:00Z\"}]}}"
}

runs() { is "pod/$1" '.spec.containers[0].image' "$2"; }

# A pod that has a host is not gone until its kubelet says so.
bind() { # POD
	kubectl create --filename - <<<"{\"apiVersion\": \"v1\", \"kind\": \"Binding\", \"metadata\": {\"name\": \"$1\"}, \"target\": {\"name\": \"host\"}}"
}

let_go() { # NAME POD
	eventually is "pod/$2" .metadata.deletionGracePeriodSeconds 60
	eventually is "poddisruptionbudget/$1" .status.disruptedPods ""
	kubectl delete pod "$2" --force --wait=false 2>&1
}

expect_images() { # NAME IMAGE...
	local images
	images=$(kubectl get pods --selector "app.kubernetes.io/name=$1" --output 'jsonpath={.items[*].spec.containers[0].image}')
	[[ $images == "${*:2}" ]] || fail "the pods run $images, and not ${*:2}"
}

form() { # NAME
	for i in 0 1 2; do report "$1-$i" True; done
	eventually is "statefulset/$1" .status.availableReplicas 3
}

# The controller writes this after it has deleted what it would.
wait_for_controller() { # NAME
	eventually is "statefulset/$1" .status.observedGeneration "$(kubectl get "statefulset/$1" --output 'jsonpath={.metadata.generation}')"
}

# It shows that this check can see the fault that the next ones look for.
a_rolling_update_takes_a_pod_while_another_is_unready() {
	enter released
	git show c3dc311:deploy/kubernetes/morrow.yaml | kubectl apply --filename -
	form morrow
	report morrow-0 False
	kubectl set image statefulset/morrow node=morrow:next
	eventually runs morrow-2 morrow:next
}

the_manifest_applies_over_the_released_one_and_takes_no_pod() {
	kubectl apply --validate=strict --warnings-as-errors --filename deploy/kubernetes/morrow.yaml
	wait_for_controller morrow
	expect_images morrow morrow:{local,local,next}
}

the_chart_installs_with_every_value_set() {
	enter values
	helm install full deploy/helm/morrow --values deploy/helm/every-value.yaml
	eventually kubectl get pod full-4
	kubectl get pod full-4 --output json | jq --exit-status '.spec | (.volumes[] | select(.emptyDir).name) as $name |
		.containers[0].volumeMounts | any(.name == $name and .mountPath == "/tmp" and (.readOnly | not))' || fail "no /tmp to write to"
}

a_rollout_waits_for_every_other_pod() {
	enter rollout
	helm install queue deploy/helm/morrow
	form queue
	for i in 0 1 2; do bind "queue-$i"; done
	report queue-1 False
	helm upgrade queue deploy/helm/morrow --set image.tag=next
	wait_for_controller queue
	expect_images queue morrow:{local,local,local}

	start deploy/kubernetes/rollout.sh queue
	local rollout=$!
	let_go queue queue-1
	eventually runs queue-1 morrow:next
	report queue-1 False
	eventually rollout_waits_after queue-1
	expect_images queue morrow:{local,next,local}

	report queue-1 True
	let_go queue queue-0
	eventually runs queue-0 morrow:next
	eventually rollout_waits_after queue-0
	expect_images queue morrow:{next,next,local}

	report queue-0 True
	let_go queue queue-2
	eventually runs queue-2 morrow:next
	report queue-2 True
	eventually grep "all 3 pods are current" "$work/rollout.sh.log"
	wait "$rollout"
	unset 'started[-1]'
}

rollout_waits_after() { grep -A9 "replacing $1" "$work/rollout.sh.log" | grep "waiting until all"; }

a_drain_takes_no_pod_while_another_is_unready() {
	report queue-0 False
	eventually is poddisruptionbudget/queue .status.disruptionsAllowed 0
	kubectl create --raw /api/v1/namespaces/rollout/pods/queue-1/eviction --filename - >"$work/eviction.log" 2>&1 \
		<<<'{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "queue-1"}}' || true
	grep "disruption budget" "$work/eviction.log" || fail "the eviction was not refused"
}

for check in start_control_plane \
	a_rolling_update_takes_a_pod_while_another_is_unready \
	the_manifest_applies_over_the_released_one_and_takes_no_pod \
	the_chart_installs_with_every_value_set \
	a_rollout_waits_for_every_other_pod \
	a_drain_takes_no_pod_while_another_is_unready; do
	echo "${check//_/ }"
	"$check" >"$work/check.log"
done
echo "passed in ${SECONDS}s, against $(kube-apiserver --version)"
