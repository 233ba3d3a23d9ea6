package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

// FindRedis looks on PATH.
func FindRedis() (Kind, error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		return Kind{}, fmt.Errorf("%w; install Redis 8, which is conda-forge's package redis-server", err)
	}
	version, err := output(program, "--version")
	return Kind{Name: Redis, Version: version, Start: func(ctx context.Context, dir string) (System, error) {
		return startRedis(ctx, program, dir)
	}}, err
}

// RedisServer is a running Redis.
type RedisServer struct {
	servers
	client *redis.Client
}

func startRedis(ctx context.Context, program, dir string) (System, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &RedisServer{servers: servers{dir: dir, stop: syscall.SIGKILL}}
	if err := s.start(program, "--bind", loopback, "--port", ports[0], "--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always"); err != nil {
		return nil, err
	}
	address := net.JoinHostPort(loopback, ports[0])
	// A repeat could lease a batch twice, and the default pool would make callers wait for each other.
	s.client = redis.NewClient(&redis.Options{Addr: address, MaxRetries: -1, PoolSize: mostCallers, ReadTimeout: startTimeout})
	s.hangUps = append(s.hangUps, func() { s.client.Close() })
	return s, s.await(ctx, func(ctx context.Context) error {
		// The client logs each dial that fails.
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return errors.Join(conn.Close(), s.client.Ping(ctx).Err())
	})
}

// Connect implements System. Each call has a connection to itself.
func (s *RedisServer) Connect(context.Context) (load.Caller, error) {
	return &redisCaller{client: s.client}, nil
}

// PipelinedCallers schedule through go-redis's automatic pipelining, in which concurrent calls share a connection's writes.
func (s *RedisServer) PipelinedCallers(n int) (callers []load.Caller, err error) {
	shared, err := s.client.AsyncAutoPipeline()
	for range n {
		callers = append(callers, &pipelinedCaller{redisCaller{client: s.client}, shared})
	}
	return callers, err
}

// Settle implements System.
func (s *RedisServer) Settle(ctx context.Context) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		info, err := s.client.Info(ctx, "persistence").Result()
		if strings.Contains(info, "aof_rewrite_in_progress:1") {
			return errors.New("the append-only file is being rewritten")
		}
		return err
	})
}

// Held implements System.
func (s *RedisServer) Held(ctx context.Context) (int64, error) {
	return s.client.HLen(ctx, payloadsKey).Result()
}
