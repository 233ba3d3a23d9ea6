package timerfile

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// COPY doubles the backslash.
	bytea     = regexp.MustCompile(`^\\+x([0-9a-f]{2})*$`)
	hexPrefix = regexp.MustCompile(`^(\\+|0)x`)
)

func (c *cells) readPayload(encoding string) (decoded []byte, err error) {
	text := c[payload]
	switch {
	case c[payloadBase64] != "" && text != "":
		return nil, errors.New("has both payload and payload_base64")
	case c[payloadBase64] != "":
		if decoded, err = base64.StdEncoding.DecodeString(c[payloadBase64]); err != nil {
			return nil, fmt.Errorf("payload_base64: %w", err)
		}
	case encoding == "hex":
		decoded, err = hex.DecodeString(hexPrefix.ReplaceAllString(strings.TrimSpace(text), ""))
	case encoding == "base64":
		decoded, err = base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	case encoding == "" && bytea.MatchString(text) && !strings.Contains(c[escaped], payload.String()):
		return nil, fmt.Errorf("payload %#.60q looks like a PostgreSQL bytea: give --payload-encoding hex for its bytes, or --payload-encoding text for these characters", text)
	default:
		decoded = []byte(text)
	}
	if err != nil {
		return nil, fmt.Errorf("payload %.60q is not %s, as --payload-encoding says", text, encoding)
	}
	return decoded, nil
}
