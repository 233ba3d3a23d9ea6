package server

import (
	"net/http"
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// format is how a request is written.
type format struct {
	json bool
	// A framed message follows a byte of flags and four of length.
	framed bool
	gzip   bool
}

const framePrefixBytes = 5

// formatOf also leaves the content type in the one spelling that Connect is set up for.
func formatOf(r *http.Request, p *procedure) (format, error) {
	if r.Method != http.MethodPost {
		return format{}, malformed("a call is a POST, not %s; with curl, give the request with -d", refusal.Quote(r.Method))
	}
	given := r.Header.Get("Content-Type")
	contentType, _, _ := strings.Cut(given, ";")
	contentType = strings.ToLower(strings.TrimSpace(contentType))

	var encodingHeader string
	switch contentType {
	case "application/grpc", "application/grpc+proto", "application/grpc+json",
		"application/grpc-web", "application/grpc-web+proto", "application/grpc-web+json":
		encodingHeader = "Grpc-Encoding"
	case "application/json", "application/proto":
		if !p.streams {
			encodingHeader = "Content-Encoding"
		}
	case "application/connect+json", "application/connect+proto":
		if p.streams {
			encodingHeader = "Connect-Content-Encoding"
		}
	}
	switch {
	case encodingHeader == "" && p.streams:
		return format{}, malformed("this call streams, so it needs a gRPC or Connect client, not the content type %s", refusal.Quote(given))
	case encodingHeader == "":
		return format{}, malformed("the content type is %s; for JSON, add the header `content-type: application/json` (with curl: -H 'content-type: application/json')", refusal.Quote(given))
	case contentType != given:
		r.Header.Set("Content-Type", contentType)
	}

	encoding := r.Header.Get(encodingHeader)
	if encoding != "" && encoding != "identity" && encoding != "gzip" {
		return format{}, malformed("the compression %s is not supported; gzip is", refusal.Quote(encoding))
	}
	return format{
		json:   strings.HasSuffix(contentType, "json"),
		framed: encodingHeader != "Content-Encoding",
		gzip:   encoding == "gzip",
	}, nil
}

func malformed(format string, args ...any) error {
	return refusal.New(morrowv1.Reason_REASON_MALFORMED_REQUEST, "", format, args...)
}
