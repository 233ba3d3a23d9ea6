package auth_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"golang.org/x/text/encoding/unicode"

	"github.com/morrow/morrow/internal/api/auth"
)

const token = "0123456789abcdef-secret"

func load(t *testing.T, content string) (*auth.Tokens, error) {
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return auth.Load(path, slog.New(slog.DiscardHandler))
}

func TestARightCoversWholeNamesOnly(t *testing.T) {
	grant, err := auth.ParseGrant("produce:shop", "consume:bank/loans", "admin:persistent://bank/cards/a:b")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		right        auth.Right
		name         string
		allows, sees bool
	}{
		{auth.Produce, "shop/orders/timeouts", true, true},
		{auth.Produce, "shop", true, true},
		{auth.Consume, "shop/orders/timeouts", false, true},
		{auth.Admin, "shop/orders/timeouts", false, true},
		{auth.Produce, "shopping/orders/timeouts", false, false},
		{auth.Produce, "Shop/orders/timeouts", false, false},
		{auth.Produce, "public/default/shop", false, false},
		{auth.Consume, "bank/loans/due", true, true},
		{auth.Consume, "bank/loans2/due", false, false},
		{auth.Consume, "bank", false, false},
		{auth.Produce, "bank/cards/a:b", true, true},
		{auth.Admin, "bank/cards/a:b-default-DLQ", false, false},
		{auth.Produce, auth.Everything, false, false},
		{auth.Produce, "", false, false},
	} {
		denied := connect.CodeOf(grant.Check(c.right, c.name)) == connect.CodePermissionDenied
		if grant.Allows(c.right, c.name) != c.allows || denied == c.allows || grant.Sees(c.name) != c.sees {
			t.Errorf("wrong answer for %+v", c)
		}
	}
}

func TestOnlyAnUnmarkedContextHasEveryRight(t *testing.T) {
	if !auth.FromContext(t.Context()).Allows(auth.Admin, auth.Everything) {
		t.Error("a node without tokens denies a right")
	}
	if auth.FromContext(auth.NewContext(t.Context(), auth.Grant{})).Sees("shop") {
		t.Error("the zero grant has a right")
	}
}

func TestAFileWorksAsEditorsSaveIt(t *testing.T) {
	windows := token + "\tproduce,consume:café # the shop\r\n\r\n# end"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{windows, "\ufeff" + windows, utf16} {
		tokens, err := load(t, content)
		if err != nil {
			t.Fatal(err)
		}
		if grant, err := tokens.Authenticate("bearer  " + token); err != nil || !grant.Allows(auth.Consume, "café/a/b") {
			t.Errorf("%q: %v, %v", content, grant, err)
		}
		for _, header := range []string{"", token, "Bearer", "Bearer ", "Basic " + token, "Bearer " + token[1:], "Bearer " + token + "x"} {
			if _, err := tokens.Authenticate(header); connect.CodeOf(err) != connect.CodeUnauthenticated {
				t.Errorf("header %q: %v", header, err)
			}
		}
	}
}

func TestAWrongFileNamesTheCauseAndNoToken(t *testing.T) {
	for content, want := range map[string]string{
		"# nothing\n":                             "no tokens",
		"\n\nsecret admin:*":                      "line 3: a line starts with a token of at least 16",
		token:                                     "no rights",
		token + "é admin:*":                       "ASCII",
		"produce:shop/orders " + token:            "must come before",
		token + " admin":                          "RIGHTS:SCOPE",
		token + " admin:* " + token:               "word 2",
		token + " write:shop":                     "produce, consume, read, monitor, backup and admin",
		token + " backup:shop":                    "`backup:*`",
		token + " admin:shop/*":                   "a scope is",
		token + " admin:":                         "a scope is",
		token + " admin:a/b/c/d":                  "a scope is",
		token + " admin:a\n" + token + " admin:b": "line 2: the token is on an earlier line",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
