package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

func get(target, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(response, request)
	return response
}

func TestEveryFileIsServedWithItsTypeUnderTheStrictPolicy(t *testing.T) {
	types := map[string]string{"": "text/", ".html": "text/html", ".js": "javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	targets := []string{"/"}
	err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			targets = append(targets, strings.TrimPrefix(name, "static"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range targets {
		response := get(target, "")
		header := response.Header()
		if response.Code != http.StatusOK || !strings.Contains(header.Get("Content-Type"), types[path.Ext(target)]) {
			t.Errorf("%s: status %d, type %q", target, response.Code, header.Get("Content-Type"))
		}
		if header.Get("X-Content-Type-Options") != "nosniff" || header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s has the headers %v", target, header)
		}
		if strings.Contains(path.Dir(target), "vendor/") {
			t.Errorf("%s would be missing after `go install`", target)
		}
	}
}

func TestThePolicyAllowsNothingButTheNodesOwnFiles(t *testing.T) {
	directives := map[string]string{}
	for directive := range strings.SplitSeq(get("/", "").Header().Get("Content-Security-Policy"), "; ") {
		name, sources, _ := strings.Cut(directive, " ")
		if directives[name] = sources; strings.HasSuffix(name, "-src") && sources != "'self'" && sources != "'none'" {
			t.Errorf("%s allows %s", name, sources)
		}
	}
	for _, name := range []string{"default-src", "base-uri", "form-action", "frame-ancestors", "trusted-types"} {
		if directives[name] != "'none'" {
			t.Errorf("%s is %q", name, directives[name])
		}
	}
}

func TestOnlyAnUnchangedFileComesFromTheBrowsersCache(t *testing.T) {
	header := get("/main.js", "").Header()
	if header.Get("Cache-Control") != "no-cache" {
		t.Errorf("Cache-Control is %q", header.Get("Cache-Control"))
	}
	if same, other := get("/main.js", header.Get("ETag")), get("/", header.Get("ETag")); same.Code != http.StatusNotModified || other.Code != http.StatusOK {
		t.Errorf("the same content got %d, and other content %d", same.Code, other.Code)
	}
}

func TestFoldersAndOtherPathsAreNotFound(t *testing.T) {
	for _, target := range []string{"/lib", "/lib/", "/../console.go", "/package.json", "/morrow.v1.QueueService/Schedule"} {
		if code := get(target, "").Code; code != http.StatusNotFound {
			t.Errorf("%s got %d", target, code)
		}
	}
}
