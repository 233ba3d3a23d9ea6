// Package secret reads the signing secrets of Standard Webhooks, and keeps them out of messages.
package secret

import (
	"encoding/base64"
	"regexp"
	"strings"
)

// Prefix starts every secret. The rest is its key in base64.
const Prefix = "whsec_"

var pattern = regexp.MustCompile(Prefix + `[A-Za-z0-9+/=_-]+`)

// Key returns the bytes that a secret signs with.
func Key(secret string) (key []byte, ok bool) {
	encoded, ok := strings.CutPrefix(secret, Prefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	return key, ok && err == nil
}

// Hide cuts each secret out of a text, such as one that quotes a request with a secret in the wrong place.
func Hide(text string) string { return pattern.ReplaceAllLiteralString(text, Prefix+"...") }
