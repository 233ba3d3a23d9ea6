package testcluster

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/morrow/morrow/internal/base/certs/certstest"
)

// Secure turns on TLS and tokens, with new files in dir. It returns the path of the authority's certificate.
func (o *Options) Secure(dir string) (ca string, err error) {
	authority, files, err := certstest.Write(dir, "127.0.0.1")
	if err != nil {
		return "", err
	}
	tokens := filepath.Join(dir, "tokens")
	o.TLS, o.Token = authority.Client(), rand.Text()
	o.Flags = append(o.Flags, "--tls-cert", files.Cert, "--tls-key", files.Key, "--tls-ca", files.CA, "--auth-file", tokens)
	return files.CA, os.WriteFile(tokens, []byte(o.Token+" admin:*\n"), 0o600)
}

// Token is what the node's clients send, or empty.
func (n *Node) Token() string { return n.options.Token }
