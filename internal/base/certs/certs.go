// Package certs turns a node's certificate files into TLS settings for its API
// and for the links between nodes, and follows changes to the files.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"

	"github.com/morrow/morrow/internal/base/reload"
)

// Source is a node's certificate and the authorities that it trusts. A nil
// *Source means no TLS, and its methods then return nil.
type Source struct {
	files *reload.Value[identity]
}

type identity struct {
	certificate tls.Certificate
	authorities *x509.CertPool
}

// Load reads PEM files. With no files it returns nil. With no caFile the node
// trusts only peers that hold its own certificate: the system's authorities
// sign for anyone, and so never vouch for a peer.
func Load(certFile, keyFile, caFile string, log *slog.Logger) (*Source, error) {
	if certFile == "" && keyFile == "" && caFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	if caFile == "" {
		caFile = certFile
	}
	parse := func(pem [][]byte) (*identity, error) {
		certificate, err := tls.X509KeyPair(pem[0], pem[1])
		if err != nil {
			return nil, fmt.Errorf("certificate %s with key %s: %w", certFile, keyFile, err)
		}
		id := &identity{certificate: certificate, authorities: x509.NewCertPool()}
		if caFile == certFile {
			id.authorities.AddCert(certificate.Leaf)
		} else if !id.authorities.AppendCertsFromPEM(pem[2]) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
		}
		if err := id.verify(x509.ExtKeyUsageServerAuth); err != nil {
			return nil, fmt.Errorf("certificate %s, checked against %s: %w", certFile, caFile, err)
		}
		if id.verify(x509.ExtKeyUsageClientAuth) != nil {
			log.Warn("the certificate lacks the clientAuth usage, so other nodes will refuse this one", "file", certFile)
		}
		return id, nil
	}
	files, err := reload.Load(log, parse, certFile, keyFile, caFile)
	if err != nil {
		return nil, err
	}
	return &Source{files: files}, nil
}

// verify checks the node's certificate as a peer would.
func (id *identity) verify(usage x509.ExtKeyUsage) error {
	intermediates := x509.NewCertPool()
	for _, der := range id.certificate.Certificate[1:] {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		intermediates.AddCert(certificate)
	}
	_, err := id.certificate.Leaf.Verify(x509.VerifyOptions{
		Roots:         id.authorities,
		Intermediates: intermediates,
		KeyUsages:     []x509.ExtKeyUsage{usage},
	})
	return err
}

// APIServer is for the API port, where callers show tokens and no certificate.
func (s *Source) APIServer() *tls.Config {
	if s == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate(), nil },
	}
}

// PeerServer is for the ports between nodes. It admits only certificates of the
// current authorities.
func (s *Source) PeerServer() *tls.Config {
	if s == nil {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			id := s.files.Get()
			return &tls.Config{
				MinVersion:   tls.VersionTLS13,
				Certificates: []tls.Certificate{id.certificate},
				ClientAuth:   tls.RequireAndVerifyClientCert,
				ClientCAs:    id.authorities,
				// Each port speaks one protocol, and gRPC insists that it be agreed on.
				NextProtos:             hello.SupportedProtos,
				SessionTicketsDisabled: true,
			}, nil
		},
	}
}

// Client is for dialling any port of another node. It presents this node's
// certificate and verifies the host that is dialled.
//
// Call it for each connection: crypto/tls has no hook for changing authorities
// that also knows a dialled IP address, so the result trusts those of this moment.
func (s *Source) Client() *tls.Config {
	if s == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		RootCAs:              s.files.Get().authorities,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return s.certificate(), nil },
	}
}

func (s *Source) certificate() *tls.Certificate {
	return &s.files.Get().certificate
}
