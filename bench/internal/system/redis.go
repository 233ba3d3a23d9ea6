package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

// leaseScript takes leases that ran out first, and otherwise the earliest due ids.
// Leases have a small set of their own, so the large one only ever loses its head.
const leaseScript = `
local now, most, ends = ARGV[1], ARGV[2], ARGV[3]
local ids = redis.call('ZRANGE', KEYS[2], '-inf', now, 'BYSCORE', 'LIMIT', 0, most)
if #ids == 0 then
  ids = redis.call('ZRANGE', KEYS[1], '-inf', now, 'BYSCORE', 'LIMIT', 0, most)
  if #ids == 0 then return {{}, {}} end
  redis.call('ZREMRANGEBYRANK', KEYS[1], 0, #ids - 1)
end
local leases = {}
for i = 1, #ids do leases[2*i-1], leases[2*i] = ends, ids[i] end
redis.call('ZADD', KEYS[2], unpack(leases))
return {ids, redis.call('HMGET', KEYS[3], unpack(ids))}`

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

type redisServer struct {
	servers
	address string
	admin   redis.Conn
}

func startRedis(ctx context.Context, program, dir string) (System, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &redisServer{servers: servers{dir: dir, stop: syscall.SIGKILL}, address: net.JoinHostPort(loopback, ports[0])}
	if err := s.start(program, "--bind", loopback, "--port", ports[0], "--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always"); err != nil {
		return nil, err
	}
	return s, s.await(ctx, func(ctx context.Context) (err error) {
		if s.admin, err = s.dial(ctx); err == nil {
			_, err = s.admin.Do("PING")
		}
		return err
	})
}

func (s *redisServer) dial(ctx context.Context) (redis.Conn, error) {
	conn, err := redis.DialContext(ctx, "tcp", s.address)
	if err == nil {
		s.hangUps = append(s.hangUps, func() { conn.Close() })
	}
	return conn, err
}

func (s *redisServer) Connect(ctx context.Context) (load.Caller, error) {
	conn, err := s.dial(ctx)
	return &redisCaller{conn: conn, script: redis.NewScript(3, leaseScript)}, err
}

func (s *redisServer) Settle(ctx context.Context) error {
	return testcluster.Until(ctx, func(context.Context) error {
		info, err := redis.String(s.admin.Do("INFO", "persistence"))
		if strings.Contains(info, "aof_rewrite_in_progress:1") {
			return errors.New("the append-only file is being rewritten")
		}
		return err
	})
}

func (s *redisServer) Held(context.Context) (int64, error) {
	return redis.Int64(s.admin.Do("HLEN", "payloads"))
}

type redisCaller struct {
	conn          redis.Conn
	script        *redis.Script
	leased        []any
	payloads, ids []any
}

func (c *redisCaller) Schedule(_ context.Context, batch []load.Message) error {
	c.payloads, c.ids = append(c.payloads[:0], "payloads"), append(c.ids[:0], "due")
	for _, m := range batch {
		var id any = m.Payload[:load.SerialSize]
		c.payloads, c.ids = append(c.payloads, id, m.Payload), append(c.ids, m.Due, id)
	}
	return c.pipeline("HSET", "ZADD")
}

// pipeline sends a command on the payloads and one on the ids in one round trip.
func (c *redisCaller) pipeline(onPayloads, onIDs string) error {
	if err := c.conn.Send(onPayloads, c.payloads...); err != nil {
		return err
	}
	_, err := c.conn.Do(onIDs, c.ids...) // reports the first error of both
	return err
}

func (c *redisCaller) Lease(_ context.Context, most int) ([][]byte, error) {
	now := time.Now()
	reply, err := redis.Values(c.script.Do(c.conn, "due", "leased", "payloads", now.UnixMilli(), most, now.Add(lease).UnixMilli()))
	if err != nil {
		return nil, err
	}
	if c.leased, err = redis.Values(reply[0], nil); len(c.leased) == 0 {
		time.Sleep(idle)
	}
	return redis.ByteSlices(reply[1], err)
}

func (c *redisCaller) Ack(context.Context) error {
	c.payloads, c.ids = append(append(c.payloads[:0], "payloads"), c.leased...), append(append(c.ids[:0], "leased"), c.leased...)
	return c.pipeline("HDEL", "ZREM")
}
