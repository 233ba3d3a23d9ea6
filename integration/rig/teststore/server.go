// Package teststore is an S3 server on loopback, behind a proxy that can fail, stall, delay and drop.
//
// Tests get a small fake, or SeaweedFS if they are built with the tag `seaweedfs`:
//
//	store := teststore.New(t)
//	c := testcluster.New(t, testcluster.Options{Flags: []string{"--object-store", store.URL}, Env: store.Env})
//	store.SetFault(teststore.Fault{Status: 503})
package teststore

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

const bucketName, prefix, region = "morrow", "tests/", "us-east-1"

// Server is safe for concurrent use.
type Server struct {
	// URL is for --object-store.
	URL string
	// Env gives a node the server's credentials, and keeps the SDK from looking for any others.
	Env []string
	// Bucket is what lies under the URL, reached past the proxy.
	Bucket *blob.Bucket

	*proxy
	front       *httptest.Server
	stopBackend func()
}

// New starts a server for the length of a test.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context(), t.TempDir(), taggedSeaweed)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start runs the fake, which keeps all in memory, or else the program `weed` with its data in a folder.
func Start(ctx context.Context, dir string, seaweed bool) (s *Server, err error) {
	id, secret := rand.Text(), rand.Text()
	s = &Server{Env: []string{
		"AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=" + region,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}}
	var backend string
	if !seaweed {
		fake := httptest.NewServer(newFake())
		backend, s.stopBackend = fake.URL, fake.Close
	} else if backend, s.stopBackend, err = startSeaweed(dir, id, secret); err != nil {
		return nil, err
	}
	s.proxy = newProxy(backend)
	s.front = httptest.NewServer(s.proxy)
	s.URL = fmt.Sprintf("s3://%s/%s?endpoint=%s&use_path_style=true", bucketName, prefix, s.front.URL)

	client := s3.New(s3.Options{
		BaseEndpoint: &backend, UsePathStyle: true, Region: region, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(id, secret, ""),
	})
	whole, err := s3blob.OpenBucket(ctx, client, bucketName, &s3blob.Options{RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired})
	if err == nil {
		s.Bucket = blob.PrefixedBucket(whole, prefix)
	}
	if err == nil && seaweed {
		err = awaitSeaweed(ctx, dir, client, s.Bucket)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the server.
func (s *Server) Close() {
	s.SetFault(Fault{})
	s.front.CloseClientConnections()
	s.front.Close()
	s.transport.CloseIdleConnections()
	s.stopBackend()
}

// Setenv is Env for a store that the test's own process opens.
func (s *Server) Setenv(t testing.TB) {
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Keys lists every object, in order.
func (s *Server) Keys(ctx context.Context) (keys []string, err error) {
	for token := blob.FirstPageToken; len(token) > 0 && err == nil; {
		var page []*blob.ListObject
		page, token, err = s.Bucket.ListPage(ctx, token, 1000, nil)
		for _, o := range page {
			keys = append(keys, o.Key)
		}
	}
	return keys, err
}
