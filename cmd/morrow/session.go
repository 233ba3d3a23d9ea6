package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
	"strings"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

type connectionFlags struct {
	Server   []string `group:"Connection" short:"s" env:"MORROW_SERVER" default:"127.0.0.1:7420" placeholder:"HOST:PORT" help:"Any of the cluster's nodes (default: ${default})."`
	Token    string   `group:"Connection" env:"MORROW_TOKEN" placeholder:"TOKEN" help:"The bearer token. Other users can see a flag, but not the variable."`
	TLS      bool     `group:"Connection" name:"tls" env:"MORROW_TLS" help:"Use TLS, and trust the system's authorities."`
	TLSCA    string   `group:"Connection" name:"tls-ca" env:"MORROW_TLS_CA" placeholder:"FILE" help:"Use TLS, and trust the authorities in this file."`
	Timeout  span     `group:"Connection" env:"MORROW_TIMEOUT" default:"1m" positive:"" placeholder:"SPAN" help:"The longest that one call may take (default: ${default})."`
	Patience span     `group:"Connection" env:"MORROW_PATIENCE" default:"5s" placeholder:"SPAN" help:"How long a call is repeated while no node can take it (default: ${default})."`
}

func (f *connectionFlags) connect() (*client.Client, error) {
	config := client.Config{Token: f.Token, Patience: max(f.Patience.length(), 1)}
	for _, address := range f.Server {
		config.Addresses = append(config.Addresses, strings.TrimSpace(address))
	}
	if f.TLS || f.TLSCA != "" {
		config.TLS = &tls.Config{}
	}
	if f.TLSCA != "" {
		authorities, err := os.ReadFile(f.TLSCA)
		if err != nil {
			return nil, misuse("--tls-ca: %w", err)
		}
		if config.TLS.RootCAs = x509.NewCertPool(); !config.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, misuse("--tls-ca: %s has no certificate in PEM", f.TLSCA)
		}
	}
	cluster, err := client.New(config)
	if err != nil {
		return nil, misuse("%w (see --server and --token)", err)
	}
	return cluster, nil
}

// session is what every command works with.
type session struct {
	ctx     context.Context
	queue   morrowv1connect.QueueServiceClient
	admin   morrowv1connect.AdminServiceClient
	timeout time.Duration
	json    bool
}

func call[Q, R any](s *session, method func(context.Context, Q) (R, error), request Q) (R, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	return method(ctx, request)
}

// open takes - for standard input. A signal ends a read that waits.
func (s *session) open(path string) (io.ReadCloser, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, misuse("%w", err)
		}
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		_ = file.Close() // it was only read
		return nil, misuse("%s is a folder; name a file", file.Name())
	}
	reader, writer := io.Pipe()
	context.AfterFunc(s.ctx, func() { writer.CloseWithError(s.ctx.Err()) })
	go func() {
		defer file.Close()
		_, err := io.Copy(writer, file)
		writer.CloseWithError(err)
	}()
	return reader, nil
}
