//go:build browser

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (s scene) markup(t *testing.T) {
	markup := func(place string) string { return `<b class="markup">` + place + `</b><script>throw 1</script>&amp;#` }
	message := &morrowv1.NewMessage{Key: markup("key"), Payload: []byte(markup("payload")), Tags: []string{markup("tag")}, Properties: map[string]string{markup("name"): markup("value")}}
	s.schedule(t, "markup", message)
	s.kill(t, "markup", "", markup("reason"))
	s.schedule(t, "markup", message)

	b := openTab(t, s.browser, "status of 400", "status of 404")
	asText := func(texts ...string) {
		t.Helper()
		b.see(texts...)
		b.until(`() => !document.querySelector(".markup")`)
	}
	b.open(s.url + "/#/messages?topic=markup")
	asText(markup("key"), markup("payload"))
	b.set("input[type=search]", markup("key"))
	b.press("Find")
	asText(markup("key"), markup("payload"), markup("name"), markup("value"), markup("tag"))
	b.press("Hex")
	asText("0000  3c 62 20 63")
	b.press("Cancel")
	asText("Cancel this message?")
	b.press("Go back")
	b.press("Dead letters")
	asText(markup("key"), markup("reason"))
	b.open(s.url + "/#/topic?topic=" + url.QueryEscape(markup("topic")))
	asText(markup("topic"), "That is not a valid name")
}

func (s scene) foreignPage(t *testing.T) {
	s.schedule(t, "guarded", &morrowv1.NewMessage{Delay: durationpb.New(time.Hour)})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,"><title>Another site</title>`)
	}))
	defer site.Close()
	const send = `(url, mode, type) => fetch(url, {method: "POST", mode, body: new Blob(['{"topic":"guarded"}'], {type})}).catch(() => {})`
	purge := s.url + "/morrow.v1.AdminService/PurgeTopic"
	held := func() int64 {
		return must(s.api.GetTopic(t.Context(), &morrowv1.GetTopicRequest{Topic: "guarded"}))(t).Held
	}

	b := openTab(t, s.browser, "Failed to load resource", "blocked by CORS policy", "frame-ancestors")
	b.open(site.URL)
	b.until(send, purge, "cors", "application/json")
	b.waitForLog("blocked by CORS policy", 1)
	// These need no preflight, and so reach the node.
	for i, contentType := range []string{"text/plain", "application/json", ""} {
		b.until(send, purge, "no-cors", contentType)
		b.waitForLog("status of 403", i+1)
	}
	b.until(`src => document.body.appendChild(Object.assign(document.createElement("iframe"), {src}))`, s.url)
	b.waitForLog("frame-ancestors", 1)
	if held() != 1 {
		t.Fatal("the other site has purged the topic")
	}

	b.open(s.url)
	b.until(send, purge, "cors", "application/json")
	b.eventually(func(context.Context) error {
		if n := held(); n != 0 {
			return fmt.Errorf("the same call from the console's origin has left %d", n)
		}
		return nil
	})
}

func (s scene) rights(t *testing.T, authority *certstest.Authority, files certstest.Files) {
	const topic = "shop/eu/orders"
	tokenOf := func(rights string) string { return "the-token-for-" + rights }
	// What each token is offered on the topic's page, on a message's, among the dead letters, on one's own page, and in the history.
	cases := []struct{ rights, overview, message, letters, letter, history string }{
		{"produce:shop", "", "", "", "", ""},
		{"monitor:shop", "", "", "", "", ""},
		{"monitor:*", "Cluster", "Cluster", "Cluster", "Cluster", "Cluster"},
		{"backup:*", "", "", "", "", ""},
		{"read:shop", "Find", "Find Download", "Find", "Find", "Find Show"},
		{"consume:shop", "Find", "Find Download", "Find", "Find", "Find Show"},
		{"produce,consume:shop", "Find", "Find Reschedule Deliver now Cancel Download", "Find", "Find Delete", "Find Show"},
		{"admin:shop", "Find Pause", "Find Reschedule Deliver now Cancel Download", "Find Redrive all Redrive", "Find Redrive Delete", "Find Show Replay"},
		{"admin:*", "Cluster Find Pause Move", "Cluster Find Reschedule Deliver now Cancel Download", "Cluster Find Redrive all Redrive",
			"Cluster Find Redrive Delete", "Cluster Find Show Replay"},
	}
	var lines []byte
	for _, c := range cases {
		lines = fmt.Appendln(lines, tokenOf(c.rights), c.rights)
	}
	file := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(file, lines, 0o600); err != nil {
		t.Fatal(err)
	}
	node := testcluster.New(t, testcluster.Options{
		Flags: []string{"--auth-file", file, "--tls-cert", files.Cert, "--tls-key", files.Key, "--tls-ca", files.CA},
		Token: tokenOf("admin:*"), TLS: authority.Client(),
	}).Leader()
	s.api, s.url = node.GRPC(), node.URL()
	do(t, s.api.PutTopic, `"topic":%q,"config":{"minIndexCountPerBucket":1,"maxEntriesPerLedger":1,"retention":"3600s"}`, topic)
	s.schedule(t, topic, &morrowv1.NewMessage{Key: "k", Tags: []string{"t"}, Payload: []byte("the payload"), Delay: durationpb.New(time.Hour)}, due("dead", 0))
	s.kill(t, topic, "", "the reason")
	s.schedule(t, "bank/eu/secrets", due("", time.Hour))

	b := s.visit(t, "", "status of 401", "status of 403")
	b.see("This node wants a token")
	b.keys("a-wrong-token\r")
	b.see("The node does not know that token")
	b.picture("sign-in")
	offers := func(page, text, want string) {
		t.Helper()
		if b.until(`page => location.hash = page`, page); !strings.Contains(want, "Find") && page != "/topic?topic="+topic {
			text = "Your token "
		}
		b.see(text)
		b.until(`want => [...document.querySelectorAll(".sections a:nth-child(2), main button")].map(c => c.textContent).join(" ") === want`, want)
	}
	for _, c := range cases {
		b.keys(tokenOf(c.rights) + "\r")
		b.see("Nothing is late", topic)
		if !strings.HasSuffix(c.rights, "*") {
			b.seeNo("secrets")
		}
		offers("/topic?topic="+topic, "Each bar spans", c.overview)
		b.until(`() => !document.querySelector("[aria-label^=Move]:enabled")`) // there is no other node
		offers("/message?find=k&topic="+topic, "the payload", c.message)
		offers("/dead-letters?topic="+topic, "the reason", c.letters)
		offers("/message?find=dead&topic="+topic+"-default-DLQ", "Original id", c.letter)
		offers("/history?topic="+topic, "Each is kept for", c.history)
		if strings.Contains(c.overview, "Find") {
			b.until(`page => location.hash = page`, "/messages?tag=t&topic="+topic)
			b.see("the payload")
			b.until(`may => document.body.innerText.includes("Cancel all with this tag") === (may === "true")`, fmt.Sprint(strings.Contains(c.message, "Cancel")))
		}
		if strings.Contains(c.overview, "Cluster") {
			b.press("Cluster")
			b.see("This cluster")
			b.until(`may => document.body.innerText.includes("Drain") === (may === "true")`, fmt.Sprint(c.rights == "admin:*"))
		}
		b.until(`() => location.protocol === "https:" && !location.href.includes("token")`)
		b.press("Topics")
		b.press("Sign out")
		b.see("This node wants a token")
		b.seeNo("orders")
	}
}
