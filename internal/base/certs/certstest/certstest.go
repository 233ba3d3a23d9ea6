// Package certstest makes throwaway certificates for tests.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority signs certificates.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Files are the paths for --tls-cert, --tls-key and --tls-ca.
type Files struct {
	Cert, Key, CA string
}

// NewAuthority makes an authority that no one trusts yet.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a, err := newAuthority()
	check(t, err)
	return a
}

// Issue writes a node's files into dir, over any that are there. The certificate
// is for one IP address.
func (a *Authority) Issue(t testing.TB, dir, ip string) Files {
	t.Helper()
	files, err := a.issue(dir, ip)
	check(t, err)
	return files
}

// Write is NewAuthority and Issue for a caller that is no test.
func Write(dir, ip string) (*Authority, Files, error) {
	a, err := newAuthority()
	if err != nil {
		return nil, Files{}, err
	}
	files, err := a.issue(dir, ip)
	return a, files, err
}

// Client trusts the authority and presents no certificate.
func (a *Authority) Client() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

func newAuthority() (*Authority, error) {
	certificate, key, err := sign(nil, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return &Authority{certificate, key}, err
}

func (a *Authority) issue(dir, ip string) (Files, error) {
	certificate, key, err := sign(a, &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(ip)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return Files{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	files := Files{
		Cert: write("node.pem", "CERTIFICATE", certificate.Raw),
		Key:  write("node-key.pem", "PRIVATE KEY", keyDER),
		CA:   write("ca.pem", "CERTIFICATE", a.certificate.Raw),
	}
	return files, err
}

func sign(by *Authority, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.Subject = pkix.Name{CommonName: rand.Text()}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if by == nil {
		by = &Authority{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, by.certificate, key.Public(), by.key)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
