package sqs

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/refusal"
)

const (
	algorithm = "AWS4-HMAC-SHA256 "
	maxSkew   = 15 * time.Minute
)

// signature is what a request claims under Signature Version 4.
type signature struct {
	credentials aws.Credentials
	region      string
	at          time.Time
	headers     []string
	hex         string
}

// signedPart finds a value in a header such as
//
//	AWS4-HMAC-SHA256 Credential=KEY/DAY/REGION/sqs/aws4_request, SignedHeaders=a;b, Signature=HEX
func signedPart(header http.Header, name string) string {
	_, rest, _ := strings.Cut(header.Get("Authorization"), name+"=")
	value, _, _ := strings.Cut(rest, ",")
	return strings.TrimSpace(value)
}

func credentialOf(header http.Header) (key, region string, ok bool) {
	parts := strings.SplitN(signedPart(header, "Credential"), "/", 5)
	if len(parts) < 5 {
		return "", "", false
	}
	return parts[0], parts[2], true
}

func parseSignature(r *http.Request, tokens *auth.Tokens) (*signature, error) {
	const hint = "the secret access key is a token, and the access key id is the first 20 hex digits of its SHA-256"
	if !strings.HasPrefix(r.Header.Get("Authorization"), algorithm) {
		return nil, invalidSecurity.with("this node needs requests to be signed with Signature Version 4; %s", hint)
	}
	key, region, whole := credentialOf(r.Header)
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	// Many times the same header would multiply the work.
	headers := slices.Compact(slices.Sorted(strings.SplitSeq(signedPart(r.Header, "SignedHeaders"), ";")))
	token, known := tokens.Secret(key)
	switch {
	case !whole || err != nil:
		return nil, incompleteSignature.with("a signed request needs a Credential with its scope, and the header X-Amz-Date")
	case !slices.Contains(headers, "x-amz-target"):
		return nil, incompleteSignature.with("the signature must cover the header %s", targetHeader)
	case !known:
		return nil, invalidAccessKey.with("no token in this node's auth file has the access key id; %s", hint)
	case time.Since(at).Abs() > maxSkew:
		return nil, requestExpired.with("the request was signed at %s, over %v from this node's clock", at.Format(time.RFC3339), maxSkew)
	}
	return &signature{aws.Credentials{AccessKeyID: key, SecretAccessKey: token}, region, at, headers, signedPart(r.Header, "Signature")}, nil
}

// verify returns the token that signed the request.
func (s *signature) verify(r *http.Request, body []byte) (token string, err error) {
	digest := sha256.Sum256(body)
	// A proxy that reports the caller's host may have kept the header Host as well.
	for _, host := range slices.Compact([]string{hostOf(r), r.Host}) {
		right := s.sign(r, host, hex.EncodeToString(digest[:]))
		if right != "" && subtle.ConstantTimeCompare([]byte(right), []byte(s.hex)) == 1 {
			return s.credentials.SecretAccessKey, nil
		}
	}
	return "", signatureMismatch.with("the signature is not that of this key's token for the service sqs at %s; "+
		"a proxy must keep the header Host, or give it as X-Forwarded-Host", refusal.Quote(hostOf(r)))
}

// sign has the SDK sign just the parts that the caller signed.
func (s *signature) sign(r *http.Request, host, bodyDigest string) string {
	// With no scheme, the signer takes no default port off the host.
	parts := &http.Request{Method: r.Method, Host: host, Header: http.Header{}, URL: &url.URL{Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}}
	for _, name := range s.headers {
		switch name {
		case "host", "x-amz-date": // the signer adds them
		case "content-length":
			parts.ContentLength = r.ContentLength
		default:
			// Under its canonical name, the signer would leave out User-Agent, which other SDKs sign.
			parts.Header[name] = r.Header.Values(name)
		}
	}
	// A signer that lasted would keep a key for each region that any caller names.
	_ = v4.NewSigner().SignHTTP(r.Context(), s.credentials, parts, bodyDigest, "sqs", s.region, s.at) // a failure leaves no signature
	return signedPart(parts.Header, "Signature")
}
