// Package names checks and completes the names of topics, subscriptions and
// the scopes that hold topics.
package names

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

const (
	// Scheme may precede a topic's name, as in Pulsar.
	Scheme = "persistent://"
	// DefaultNamespace is where a topic with a short name lives.
	DefaultNamespace = "public/default"
	// DefaultSubscription is meant when none is named.
	DefaultSubscription = "default"

	maxPartBytes = 200
)

// Topic returns the full form of a topic's name: tenant/namespace/name.
func Topic(name string) (string, error) {
	name = strings.TrimPrefix(name, Scheme)
	switch strings.Count(name, "/") {
	case 0:
		return DefaultNamespace + "/" + name, Part(name)
	case 2:
		return name, parts(name)
	default:
		return "", errors.New("a topic is named either `name` or `tenant/namespace/name`")
	}
}

// Subscription returns the name that is meant.
func Subscription(name string) (string, error) {
	if name == "" {
		return DefaultSubscription, nil
	}
	return name, Part(name)
}

// Scope checks the name of a tenant or of a tenant/namespace.
func Scope(name string) error {
	if strings.Count(name, "/") > 1 {
		return errors.New("a scope is named either `tenant` or `tenant/namespace`")
	}
	return parts(name)
}

// Scopes returns the tenant and the tenant/namespace of a topic's full name.
func Scopes(topic string) (tenant, namespace string) {
	return topic[:strings.IndexByte(topic, '/')], topic[:strings.LastIndexByte(topic, '/')]
}

func parts(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if err := Part(part); err != nil {
			return err
		}
	}
	return nil
}

// Part checks one part of a name.
func Part(part string) error {
	if part == "" || len(part) > maxPartBytes {
		return fmt.Errorf("each part of a name must have 1 to %d bytes, not %d", maxPartBytes, len(part))
	}
	if part == "." || part == ".." {
		return errors.New("`.` and `..` are not names")
	}
	for i, r := range part {
		// Many scripts cannot spell a word without combining marks.
		mark := i > 0 && unicode.IsMark(r)
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !mark && !strings.ContainsRune("-_.=:", r) {
			return fmt.Errorf("a name may have letters, digits and -_.=: but not %+q", r)
		}
	}
	return nil
}

// DeadLetterTopic is the default for a subscription of a topic, given by its full name.
func DeadLetterTopic(topic, subscription string) string {
	const suffix = "-DLQ"
	_, namespace := Scopes(topic)
	name := topic[len(namespace)+1:] + "-" + subscription
	if len(name)+len(suffix) > maxPartBytes {
		hash := fmt.Sprintf("-%016x", xxh3.HashString(name))
		keep := maxPartBytes - len(hash) - len(suffix)
		for !utf8.RuneStart(name[keep]) {
			keep--
		}
		name = name[:keep] + hash
	}
	return namespace + "/" + name + suffix
}
