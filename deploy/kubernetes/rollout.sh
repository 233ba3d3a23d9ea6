#!/usr/bin/env bash
# Replaces a StatefulSet's outdated pods, and takes a ready one only while all others are ready.
# Pods go by eviction, so the disruption budget holds even against a drain that runs meanwhile.
# It needs only kubectl, and can be stopped and run again at any time.
set -euo pipefail

if (($# > 2)) || [[ ${1:-} == -* ]]; then
	echo "usage: $0 [NAME [NAMESPACE]]    the defaults are morrow and kubectl's namespace" >&2
	exit 2
fi
name=${1:-morrow}
namespace=$(kubectl get statefulset "$name" ${2:+"--namespace=$2"} --output 'jsonpath={.metadata.namespace}')

get() { kubectl get --namespace "$namespace" "${@:2}" --output "jsonpath=$1"; }

outdated() { # REVISION; prints lines of a name, whether it is ready, and when it was deleted
	get '{range .items[*]}{.metadata.name},{.status.conditions[?(@.type=="Ready")].status},{.metadata.deletionTimestamp}{"\n"}{end}' \
		pods --selector "app.kubernetes.io/name=$name,controller-revision-hash!=$1"
}

evict() { # POD
	kubectl create --raw "/api/v1/namespaces/$namespace/pods/$1/eviction" --filename - 2>&1 \
		<<<"{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$1\"}}"
}

said=
say() {
	[[ $1 == "$said" ]] || echo "$1"
	said=$1
}

while true; do
	status=$(get '{.metadata.generation},{.status.observedGeneration},{.status.updateRevision},{.spec.replicas},{.status.availableReplicas}' statefulset "$name")
	IFS=, read -r generation observed revision replicas available <<<"$status"
	pods=$(outdated "$revision")
	# One that is unready goes first: the update may be what mends it.
	next=$(awk -F, '$1 && $2 != "True" && !$3 { print $1; exit }' <<<"$pods")
	if [[ $generation != "$observed" ]]; then
		say "waiting for Kubernetes to see the change"
	elif [[ -z $next ]] && { ((available < replicas)) || grep -q '[^,]$' <<<"$pods"; }; then
		say "waiting until all $replicas pods are ready"
	elif [[ -z $pods ]]; then
		echo "all $replicas pods are current and ready"
		exit
	elif pod=${next:-${pods%%,*}} && answer=$(evict "$pod"); then
		say "replacing $pod"
	elif [[ $answer == *TooManyRequests* || $answer == *NotFound* ]]; then
		say "the disruption budget holds $pod back${next:+; if no majority can become ready as it is, delete the unready pods}"
	else
		echo "$answer" >&2
		exit 1
	fi
	sleep 1
done
