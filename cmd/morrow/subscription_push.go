package main

import (
	"io"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type pushFlags struct {
	PushURL            *string  `group:"Push" name:"push-url" placeholder:"URL" help:"Have the cluster post each due message there. --reset push ends that."`
	PushSecrets        []string `group:"Push" placeholder:"SECRET" help:"Sign requests with these, each whsec_ and a key in base64. They are never shown again."`
	PushSecretsFile    *string  `group:"Push" placeholder:"FILE" help:"The same, one to a line, and out of sight of other processes. - is standard input."`
	PushKeepSecrets    bool     `group:"Push" help:"Add the secrets to those that are set, in place of replacing them."`
	PushTimeout        *span    `group:"Push" placeholder:"SPAN" help:"How long a receiver has to answer."`
	PushMaxConcurrency *int32   `group:"Push" placeholder:"N" help:"Requests that may be open to each host."`
}

// pushConfig is nil if no flag is given.
func (f pushFlags) pushConfig() (*morrowv1.PushConfig, error) {
	config := &morrowv1.PushConfig{Secrets: f.PushSecrets, KeepSecrets: f.PushKeepSecrets, Timeout: f.PushTimeout.proto(), MaxConcurrency: f.PushMaxConcurrency}
	if f.PushURL != nil {
		config.Url = *f.PushURL
	}
	if f.PushSecretsFile != nil {
		secrets, err := readSecrets(*f.PushSecretsFile)
		if err != nil {
			return nil, err
		}
		config.Secrets = append(config.Secrets, secrets...)
	}
	if proto.Size(config) == 0 {
		return nil, nil
	}
	return config, nil
}

func readSecrets(path string) ([]string, error) {
	const mostBytes = 64 << 10
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, misuse("--push-secrets-file: %w", err)
		}
		defer file.Close()
	}
	content, err := io.ReadAll(io.LimitReader(file, mostBytes+1))
	if err != nil {
		return nil, misuse("--push-secrets-file: %w", err)
	}
	secrets := strings.Fields(strings.ToValidUTF8(string(content), "?"))
	if len(secrets) == 0 || len(content) > mostBytes {
		return nil, misuse("--push-secrets-file: %s must hold one or more secrets, and nothing else", path)
	}
	return secrets, nil
}

func (p page) push(sub *morrowv1.Subscription) {
	config, status := sub.Config.GetPush(), sub.PushStatus
	if config == nil {
		return
	}
	p.row("push-url", config.Url)
	p.row("push-secrets", count(int(status.GetSecretCount()), "secret"))
	p.row("push-timeout", spanText(config.Timeout))
	p.row("push-max-concurrency", number(config.GetMaxConcurrency()))
	p.row()
	p.row("OPEN REQUESTS", "LAST SUCCESS")
	p.row(number(status.GetOpenRequests()), timeText(status.GetLastSuccessAt()))
	if len(status.GetErrors()) == 0 {
		return
	}
	p.row()
	p.row("LAST FAILED", "TIMES", "HOST", "MESSAGE", "ATTEMPT", "REASON")
	for _, e := range status.Errors {
		p.row(timeText(e.At), number(e.Count), e.Host, e.MessageId, number(e.Attempt), e.Reason)
	}
}
