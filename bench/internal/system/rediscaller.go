package system

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/morrow/morrow/bench/internal/load"
)

// Two sorted sets of ids, by due time and by the lease's end, and a hash of payloads by id.
const dueKey, leasedKey, payloadsKey = "due", "leased", "payloads"

// leaseScript takes leases that ran out first, and otherwise the earliest due ids.
// Leases have a small set of their own, so the large one only ever loses its head.
var leaseScript = redis.NewScript(`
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
return {ids, redis.call('HMGET', KEYS[3], unpack(ids))}`)

type redisCaller struct {
	client *redis.Client
	leased []any
	// A command on the payloads and one on the ids.
	onPayloads, onIDs []any
}

func (c *redisCaller) Schedule(ctx context.Context, batch []load.Message) error {
	c.prepare(batch)
	return c.transact(ctx)
}

func (c *redisCaller) prepare(batch []load.Message) {
	c.onPayloads, c.onIDs = append(c.onPayloads[:0], "HSET", payloadsKey), append(c.onIDs[:0], "ZADD", dueKey)
	for _, m := range batch {
		var id any = strconv.FormatInt(m.Serial, 10)
		c.onPayloads, c.onIDs = append(c.onPayloads, id, m.Payload), append(c.onIDs, m.Due, id)
	}
}

// transact sends both commands in one MULTI. Apart, each might wait for a sync of its own.
func (c *redisCaller) transact(ctx context.Context) error {
	_, err := c.client.TxPipelined(ctx, func(multi redis.Pipeliner) error {
		multi.Do(ctx, c.onPayloads...)
		multi.Do(ctx, c.onIDs...)
		return nil
	})
	return err
}

func (c *redisCaller) Lease(ctx context.Context, most int) (payloads [][]byte, err error) {
	now := time.Now()
	reply, err := leaseScript.Run(ctx, c.client, []string{dueKey, leasedKey, payloadsKey}, now.UnixMilli(), most, now.Add(lease).UnixMilli()).Slice()
	if err != nil {
		return nil, err
	}
	if c.leased = reply[0].([]any); len(c.leased) == 0 {
		time.Sleep(idle)
	}
	payloads = make([][]byte, len(c.leased))
	for i, payload := range reply[1].([]any) {
		text, _ := payload.(string) // the tally refuses one that is missing
		payloads[i] = []byte(text)
	}
	return payloads, nil
}

func (c *redisCaller) Ack(ctx context.Context) error {
	c.onPayloads = append(append(c.onPayloads[:0], "HDEL", payloadsKey), c.leased...)
	c.onIDs = append(append(c.onIDs[:0], "ZREM", leasedKey), c.leased...)
	return c.transact(ctx)
}

// pipelinedCaller has no MULTI. A crash may leave a payload with no id, which only wastes room.
type pipelinedCaller struct {
	redisCaller
	shared *redis.AutoPipeliner
}

func (c *pipelinedCaller) Schedule(ctx context.Context, batch []load.Message) error {
	c.prepare(batch)
	payloads, ids := redis.NewIntCmd(ctx, c.onPayloads...), redis.NewIntCmd(ctx, c.onIDs...)
	first, second := c.shared.Submit(ctx, payloads), c.shared.Submit(ctx, ids)
	return errors.Join(first.Wait(), second.Wait())
}
