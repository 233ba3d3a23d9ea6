package allow

import (
	"net/netip"
	"strings"
	"testing"
)

// These tests dial nothing.

func mustParse(t *testing.T, entries string) List {
	t.Helper()
	l, err := Parse(strings.Split(entries, ","))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestANameCountsOnlyAtPublicAddresses(t *testing.T) {
	l := mustParse(t, "hooks.example.com")
	for allowed, addresses := range map[bool]string{
		true: "1.0.0.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 ::ffff:1.0.0.1 2a00::1 2001:200::1 64:ff9b::1.0.0.1",
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.255.254 168.63.129.16 169.254.169.254 172.16.0.1 172.31.255.255
			192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::127.0.0.1 ::ffff:0.0.0.0 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1
			2002:7f00:1::1 3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 2a00::1%eth0 fec0::1 ff02::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := l.CheckAddress("hooks.example.com", netip.MustParseAddr(address)); (err == nil) != allowed {
				t.Errorf("at %s it gave %v", address, err)
			}
		}
	}
}

func TestWhatAListAllows(t *testing.T) {
	for _, c := range []struct {
		entries, host, address string
		resolved, dialled      bool
	}{
		{"", "a.example", "1.0.0.1", false, false},
		{"a.example", "A.Example.", "1.0.0.1", true, true},
		{"A.example.", "a.example", "1.0.0.1", true, true},
		{"a.example", "b.a.example", "1.0.0.1", false, false},
		{"a.example", "1.0.0.1", "1.0.0.1", false, false},
		{"*.a.example", "c.b.a.example", "1.0.0.1", true, true},
		{"*.a.example", "a.example", "1.0.0.1", false, false},
		{"*.a.example", "evila.example", "1.0.0.1", false, false},
		{"*", "1.0.0.1", "1.0.0.1", true, true},
		{"*", "localhost", "127.0.0.1", true, false},
		{"*", "2130706433", "127.0.0.1", true, false},
		{"*", "::ffff:127.0.0.1", "127.0.0.1", false, false},
		{"a.example, 10.1.0.0/16", "a.example", "10.1.2.3", true, true},
		{"a.example,10.1.0.0/16", "a.example", "10.2.2.3", true, false},
		{"10.1.2.3/16", "b.example", "::ffff:10.1.9.9", true, true},
		{"10.1.0.0/16", "b.example", "1.0.0.1", true, false},
		{"::ffff:10.1.0.0/112", "10.1.2.3", "10.1.2.3", true, true},
		{"::ffff:10.1.2.3", "10.1.2.3", "10.1.2.3", true, true},
		{"::1", "::1", "::1", true, true},
		{"::/0", "::ffff:127.0.0.1", "::ffff:127.0.0.1", false, false},
		{"0.0.0.0/1", "0.0.0.0", "0.0.0.0", false, false},
	} {
		l := mustParse(t, c.entries)
		before, at := l.CheckHost(c.host), l.CheckAddress(c.host, netip.MustParseAddr(c.address))
		if (before == nil) != c.resolved || (at == nil) != c.dialled {
			t.Errorf("%+v: the host gave %v, and the address %v", c, before, at)
		}
	}
}

func TestAnEntryThatCouldMatchNothingIsRefused(t *testing.T) {
	for _, entry := range []string{"https://a.example", "a.example:443", "a.example/hooks", "10.0.0.0/33", "10.0.0", "010.0.0.1", "a.*.example", "*a.example", "a b", "fe80::1%eth0", "[::1]", "::ffff:0:0/90"} {
		if _, err := Parse([]string{entry}); err == nil || !strings.Contains(err.Error(), entry) {
			t.Errorf("%q gave %v", entry, err)
		}
	}
}
