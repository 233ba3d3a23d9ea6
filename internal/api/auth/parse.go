package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/morrow/morrow/internal/core/names"
)

const minTokenLength = 16

// parseFile reads lines such as
//
//	TOKEN produce,consume:shop/orders admin:shop/orders/timeouts # a comment
//
// Its errors give places and never words, since any word may be a misplaced token.
func parseFile(content []byte) (table, error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(content))
	if err != nil {
		return nil, err
	}
	tokens := table{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		if err := tokens.add(words[0], words[1:]); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("it has no tokens; a line looks like `TOKEN admin:*`")
	}
	return tokens, nil
}

func (t table) add(token string, rights []string) error {
	if _, err := ParseGrant(token); err == nil {
		return errors.New("the token must come before its rights, as in `TOKEN admin:*`")
	}
	if len(token) < minTokenLength {
		return fmt.Errorf("a line starts with a token of at least %d characters, not %d; `openssl rand -hex 24` makes one", minTokenLength, len(token))
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < '!' || r > '~' }) {
		return errors.New("a token may have only printable ASCII characters")
	}
	if len(rights) == 0 {
		return errors.New("the token has no rights; they follow it after a space, as in `TOKEN produce:tenant/namespace`")
	}
	id := keyIDOf(token)
	if _, repeated := t[id]; repeated {
		return errors.New("the token is on an earlier line too; give all its rights on one")
	}
	grant, err := ParseGrant(rights...)
	if err != nil {
		return err
	}
	t[id] = holder{token, grant}
	return nil
}

// ParseGrant reads rights as an auth file gives them: `produce,consume:shop/orders`.
func ParseGrant(words ...string) (Grant, error) {
	var g Grant
	for i, word := range words {
		permits, err := parsePermits(word)
		if err != nil {
			return Grant{}, fmt.Errorf("word %d after the token: %w", i+1, err)
		}
		g.permits = append(g.permits, permits...)
	}
	return g, nil
}

func parsePermits(word string) ([]permit, error) {
	rights, scope, ok := strings.Cut(word, ":")
	if !ok {
		return nil, errors.New("expected RIGHTS:SCOPE with no spaces, as in `produce,consume:tenant/namespace` or `admin:*`")
	}
	scope = strings.TrimPrefix(scope, names.Scheme)
	if err := checkScope(scope); err != nil {
		return nil, fmt.Errorf("a scope is `*`, `tenant`, `tenant/namespace` or `tenant/namespace/topic`: %w", err)
	}
	var permits []permit
	for name := range strings.SplitSeq(rights, ",") {
		right := Right(slices.Index(rightNames, name))
		switch {
		case right < 0:
			return nil, errors.New("the rights are produce, consume, read, monitor, backup and admin")
		case right == Backup && scope != Everything:
			return nil, errors.New("a backup holds every topic, so the right is `backup:*`")
		}
		permits = append(permits, permit{right, scope})
	}
	return permits, nil
}

func checkScope(scope string) error {
	switch {
	case scope == Everything:
		return nil
	case strings.Count(scope, "/") < 2:
		return names.Scope(scope)
	default:
		_, err := names.Topic(scope)
		return err
	}
}

// Words gives the grant as ParseGrant reads it.
func (g Grant) Words() (words []string) {
	for _, p := range g.permits {
		words = append(words, p.right.String()+":"+p.scope)
	}
	return words
}
