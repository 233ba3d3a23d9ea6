package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"

	"github.com/morrow/morrow/internal/base/reload"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Tokens is the content of an auth file, and follows changes to it.
type Tokens struct {
	file *reload.Value[table]
}

// table is keyed by digest, so that the time of a lookup says nothing about how
// much of a guess was right.
type table map[keyID]holder

// keyID is the start of a token's SHA-256. It names the token in a signed request.
type keyID [10]byte

type holder struct {
	token string
	grant Grant
}

func keyIDOf(token string) keyID {
	digest := sha256.Sum256([]byte(token))
	return keyID(digest[:])
}

// Load reads an auth file. With no path it returns nil.
func Load(path string, log *slog.Logger) (*Tokens, error) {
	if path == "" {
		return nil, nil
	}
	file, err := reload.Load(log, func(contents [][]byte) (*table, error) {
		tokens, err := parseFile(contents[0])
		if err != nil {
			return nil, fmt.Errorf("auth file %s: %w", path, err)
		}
		return &tokens, nil
	}, path)
	if err != nil {
		return nil, err
	}
	return &Tokens{file: file}, nil
}

// Authenticate returns the rights that an Authorization header proves, or a refusal.
func (t *Tokens) Authenticate(header string) (Grant, error) {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Grant{}, refusal.New(morrowv1.Reason_REASON_UNAUTHENTICATED, "", "this node needs a token: send the header `Authorization: Bearer TOKEN`")
	}
	token = strings.TrimSpace(token)
	found, ok := (*t.file.Get())[keyIDOf(token)]
	if !ok || subtle.ConstantTimeCompare([]byte(token), []byte(found.token)) == 0 {
		return Grant{}, refusal.New(morrowv1.Reason_REASON_UNAUTHENTICATED, "", "the token is not in this node's auth file")
	}
	return found.grant, nil
}

// Secret returns the token whose SHA-256 begins with these 20 hex digits.
func (t *Tokens) Secret(accessKeyID string) (token string, ok bool) {
	id, err := hex.DecodeString(accessKeyID)
	if err != nil || len(id) != len(keyID{}) {
		return "", false
	}
	found, ok := (*t.file.Get())[keyID(id)]
	return found.token, ok
}
