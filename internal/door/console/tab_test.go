//go:build browser

package console_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/base/certs/certstest"
)

// startBrowser runs Chromium for the length of a test. It trusts the key of one certificate.
func startBrowser(t *testing.T, files certstest.Files) context.Context {
	key := sha256.Sum256(must(tls.LoadX509KeyPair(files.Cert, files.Key))(t).Leaf.RawSubjectPublicKeyInfo)
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it will not start as root with one
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
		chromedp.StartTimeout(testcluster.Patience))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// tab is one tab in Berlin's time zone. Its methods wait for what they need.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	logged []string
}

// openTab fails the test at its end if the browser has logged an exception, a breach of
// the content security policy or anything else that has none of the expected texts.
func openTab(t *testing.T, browser context.Context, expected ...string) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	b, messages, drained := &tab{t: t, ctx: ctx}, chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err == nil && message.Type != chromedp.ConsoleDebug {
				b.mu.Lock()
				b.logged = append(b.logged, message.String()+" at "+message.URL)
				b.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-drained
		for _, line := range b.logged {
			if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(line, text) }) {
				t.Errorf("the browser logged %s", line)
			}
		}
	})
	if _, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"}); err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testcluster.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// open loads an address afresh, as someone does who was sent the link.
func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// until repeats a JavaScript function until it returns something true. Each try is one
// step of the page, so a refresh cannot come between finding an element and using it.
func (b *tab) until(function string, arguments ...string) {
	b.t.Helper()
	encoded, _ := json.Marshal(append([]string{}, arguments...))
	b.eventually(func(ctx context.Context) error {
		done, err := chromedp.Run(ctx, chromedp.Evaluate[bool](fmt.Sprintf("Boolean((%s)(...%s))", function, encoded)))
		if err == nil && !done {
			err = errors.New("never true: " + function + " of " + string(encoded))
		}
		return err
	})
}

func (b *tab) eventually(check func(context.Context) error) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testcluster.Patience)
	defer cancel()
	if err := testcluster.Until(ctx, check); err != nil {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("%v\nThe page says:\n%s", err, text)
	}
}

// see waits until the page shows each text.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	b.until(`(...texts) => texts.every(text => document.body.innerText.includes(text))`, texts...)
}

// seeMatch waits until the page shows a text that matches a regular expression.
func (b *tab) seeMatch(pattern string) {
	b.t.Helper()
	b.until(`pattern => RegExp(pattern).test(document.body.innerText)`, pattern)
}

// seeNo waits until the page shows none of the texts. An empty page passes, so see something first.
func (b *tab) seeNo(texts ...string) {
	b.t.Helper()
	b.until(`(...texts) => !texts.some(text => document.body.innerText.includes(text))`, texts...)
}

// loseAnswers lets the next calls of a name take effect, and fail in the browser.
func (b *tab) loseAnswers(name string, times int) {
	b.t.Helper()
	b.until(`(name, times) => {
		const real = fetch;
		return window.fetch = async (...request) => {
			const response = await real(...request);
			if (request[0].endsWith("/" + name) && times-- > 0) throw new TypeError("lost");
			return response;
		};
	}`, name, strconv.Itoa(times))
}

func (b *tab) onPhone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// tap puts a finger on the middle of an element.
func (b *tab) tap(selector string) {
	b.t.Helper()
	b.until(`selector => {
		const element = document.querySelector(selector);
		element?.scrollIntoView({block: "center"});
		const box = element?.getClientRects()[0];
		return window.middle = box && [box.x + box.width / 2, box.y + box.height / 2];
	}`, selector)
	at := must(chromedp.Run(b.ctx, chromedp.Evaluate[[]float64]("middle")))(b.t)
	for _, touch := range []input.DispatchTouchEventParams{
		{Type: input.DispatchTouchEventTypeTouchStart, TouchPoints: []*input.TouchPoint{{X: at[0], Y: at[1]}}},
		{Type: input.DispatchTouchEventTypeTouchEnd, TouchPoints: []*input.TouchPoint{}},
	} {
		must(chromedp.Call(b.ctx, input.DispatchTouchEvent, touch))(b.t)
	}
}

// press focuses the link or button with this label or text, in the dialog if one is open, and presses Enter.
func (b *tab) press(name string) {
	b.t.Helper()
	b.until(`name => {
		const controls = (document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button");
		const control = [...controls].find(c => c.ariaLabel === name || c.textContent === name);
		control?.focus();
		return control === document.activeElement;
	}`, name)
	b.keys("\r")
}

// set gives a form's control a value.
func (b *tab) set(selector, value string) {
	b.t.Helper()
	b.until(`(selector, value) => {
		const control = document.querySelector(selector);
		if (control) control.value = value;
		return control?.value === value && ["input", "change"].every(type => control.dispatchEvent(new Event(type)));
	}`, selector, value)
}

func (b *tab) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search types into the page's search box, which the key / leads to.
func (b *tab) search(keys string) {
	b.t.Helper()
	b.until(`() => {
		const box = document.querySelector("input[type=search]");
		return box && (box.value = "", box.blur(), true);
	}`)
	// KeyEvent would type the character even though the page prevents that.
	slash := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, slash); err != nil {
		b.t.Fatal(err)
	}
	b.keys(keys)
}

// waitForLog waits until the browser has logged a text so many times.
func (b *tab) waitForLog(text string, times int) {
	b.t.Helper()
	b.eventually(func(context.Context) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if log := strings.Join(b.logged, "\n"); strings.Count(log, text) < times {
			return fmt.Errorf("the browser has not logged %q %d times, but:\n%s", text, times, log)
		}
		return nil
	})
}
