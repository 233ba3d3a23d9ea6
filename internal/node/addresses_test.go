package node

import (
	"fmt"
	"strings"
	"testing"
)

func TestAddressesFollowThoseOfTheAPI(t *testing.T) {
	for want, c := range map[string]Config{
		"127.0.0.1:7421 127.0.0.1:7421 127.0.0.1:7422 127.0.0.1:7422": {Listen: "127.0.0.1:7420"},
		"[::1]:0  [::1]:0 ":                 {Listen: "[::1]:0"},
		":7421 a:81 :7422 a:82":             {Listen: ":7420", Advertise: "a:80"},
		":9000 a:9000 b:9001 b:9001":        {Listen: ":7420", Advertise: "a:80", RaftListen: ":9000", ActorListen: "b:9001"},
		"a:7421 proxy:1 a:7422 elsewhere:2": {Listen: "a:7420", RaftAdvertise: "proxy:1", ActorAdvertise: "elsewhere:2"},
	} {
		c.Insecure = true
		e, err := endpointsOf(c)
		if got := fmt.Sprintf("%s %s %s %s", e.raft.listen, e.raft.advertised(), e.actors.listen, e.actors.advertised()); err != nil || got != want {
			t.Errorf("got %q, want %q; %v", got, want, err)
		}
	}
}

func TestABadOrExposedAddressIsRefusedByItsFlag(t *testing.T) {
	const exposed = " is beyond loopback, which needs TLS (--tls-cert, --tls-key, --tls-ca) and tokens (--auth-file), or else --insecure"
	for _, c := range []struct {
		Config
		want string
	}{
		{Config{Listen: "localhost:1"}, ""},
		{Config{Listen: ":1", Advertise: "a:1", Insecure: true}, ""},
		{Config{Listen: "a:1", TLSCert: "cert", AuthFile: "tokens"}, ""},
		{Config{Listen: ":1", Advertise: "a:1"}, "--listen :1" + exposed},
		{Config{Listen: "a:1", TLSCert: "cert"}, "--listen a:1" + exposed},
		{Config{Listen: "a:1", AuthFile: "tokens"}, "--listen a:1" + exposed},
		{Config{Listen: "127.0.0.1:1", RaftListen: "[::]:2"}, "--raft-listen [::]:2" + exposed},
		{Config{Listen: "127.0.0.1:1", ActorListen: "0.0.0.0:3"}, "--actor-listen 0.0.0.0:3" + exposed},
		{Config{Listen: "7420"}, `--listen: "7420" is not a host:port`},
		{Config{Listen: "127.0.0.1:65535"}, "--raft-listen"},
		{Config{Listen: "127.0.0.1:1", Advertise: "0.0.0.0:1"}, "--advertise must be an address that other nodes can dial"},
	} {
		if _, err := endpointsOf(c.Config); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
