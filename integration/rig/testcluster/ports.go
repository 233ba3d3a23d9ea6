package testcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// A node's ports lie below the range from which the system hands out ports, so no
// connection takes one while the node is down.
const (
	firstPort    = 12_000
	portBlocks   = 4000
	portsPerNode = 3
)

// ports are the addresses of a node's API, Raft and actors. This process listens on
// the port after them, which tells other test programs that they are taken.
type ports struct {
	net.Listener
	addresses []string
}

func reservePorts() (p ports, err error) {
	for range 200 {
		if p, err = tryPorts(firstPort + rand.IntN(portBlocks)*(portsPerNode+1)); err == nil {
			return p, nil
		}
	}
	return ports{}, fmt.Errorf("found no free ports: %w", err)
}

func tryPorts(first int) (p ports, err error) {
	address := func(i int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(first+i)) }
	if p.Listener, err = net.Listen("tcp", address(portsPerNode)); err != nil {
		return ports{}, err
	}
	for i := range portsPerNode {
		trial, err := net.Listen("tcp", address(i))
		if err != nil {
			p.Close()
			return ports{}, err
		}
		trial.Close()
		p.addresses = append(p.addresses, address(i))
	}
	return p, nil
}

// ReservePorts finds ports on 127.0.0.1 for a server that is no node. No other test takes them until release.
func ReservePorts(count int) (numbers []string, release func(), err error) {
	var blocks []ports
	release = func() {
		for _, p := range blocks {
			p.Close()
		}
	}
	for len(numbers) < count {
		p, err := reservePorts()
		if err != nil {
			release()
			return nil, nil, err
		}
		blocks = append(blocks, p)
		for _, address := range p.addresses {
			_, number, _ := net.SplitHostPort(address)
			numbers = append(numbers, number)
		}
	}
	return numbers[:count], release, nil
}
