package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/morrow/morrow/bench/internal/load"
)

const (
	// nobody runs PostgreSQL for root, whom it refuses.
	nobody = 65534

	createTable = `CREATE TABLE messages (id bigint PRIMARY KEY, due bigint NOT NULL, payload bytea NOT NULL);
		CREATE INDEX ON messages (due)`
	leaseRows = `UPDATE messages SET due = $3
		WHERE ctid = ANY (ARRAY(SELECT ctid FROM messages WHERE due <= $1 ORDER BY due LIMIT $2 FOR UPDATE SKIP LOCKED))
		RETURNING id, payload`
)

// FindPostgres looks on PATH, and then where pg_config points.
func FindPostgres() (Kind, error) {
	program, err := exec.LookPath("postgres")
	if err != nil {
		var dir string
		if dir, err = output("pg_config", "--bindir"); err == nil {
			program, err = exec.LookPath(filepath.Join(dir, "postgres"))
		}
	}
	if err != nil {
		return Kind{}, fmt.Errorf("found no PostgreSQL server; install Debian's package postgresql: %w", err)
	}
	version, err := output(program, "--version")
	return Kind{Name: Postgres, Version: version, Most: 300_000, Start: func(ctx context.Context, dir string) (System, error) {
		return startPostgres(ctx, program, dir)
	}}, err
}

type postgresServer struct {
	servers
	url   string
	admin *pgx.Conn
}

func startPostgres(ctx context.Context, program, dir string) (System, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &postgresServer{servers: servers{dir: dir, stop: syscall.SIGQUIT}, url: "postgres://bench@" + net.JoinHostPort(loopback, ports[0]) + "/postgres?sslmode=disable"}
	if os.Getuid() == 0 {
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	initdb := s.command(filepath.Join(filepath.Dir(program), "initdb"), "-D", "data", "-U", "bench", "--auth=trust", "--no-locale")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	err = s.start(program, "-D", "data", "-h", loopback, "-p", ports[0], "--unix_socket_directories=",
		"--fsync=on", "--synchronous_commit=on", "--shared_buffers=1GB", "--max_wal_size=4GB", "--random_page_cost=1.1", "--jit=off")
	if err != nil {
		return nil, err
	}
	return s, s.await(ctx, func(ctx context.Context) (err error) {
		if s.admin, err = s.dial(ctx); err == nil {
			_, err = s.admin.Exec(ctx, createTable)
		}
		return err
	})
}

func (s *postgresServer) dial(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.Connect(ctx, s.url)
	if err == nil {
		s.hangUps = append(s.hangUps, func() { conn.Close(context.Background()) })
	}
	return conn, err
}

func (s *postgresServer) Connect(ctx context.Context) (load.Caller, error) {
	conn, err := s.dial(ctx)
	return &postgresCaller{conn: conn}, err
}

// Settle does what autovacuum soon would: without statistics the planner may pass over the index.
func (s *postgresServer) Settle(ctx context.Context) error {
	_, err := s.admin.Exec(ctx, "VACUUM ANALYZE messages")
	return err
}

func (s *postgresServer) Held(ctx context.Context) (held int64, err error) {
	err = s.admin.QueryRow(ctx, "SELECT count(*) FROM messages").Scan(&held)
	return held, err
}

type postgresCaller struct {
	conn     *pgx.Conn
	ids      []int64
	payloads [][]byte
}

func (c *postgresCaller) Schedule(ctx context.Context, batch []load.Message) (err error) {
	if len(batch) == 1 {
		_, err = c.conn.Exec(ctx, "INSERT INTO messages VALUES ($1, $2, $3)", batch[0].Serial, batch[0].Due, batch[0].Payload)
		return err
	}
	row := make([]any, 3)
	_, err = c.conn.CopyFrom(ctx, pgx.Identifier{"messages"}, []string{"id", "due", "payload"}, pgx.CopyFromSlice(len(batch), func(i int) ([]any, error) {
		row[0], row[1], row[2] = batch[i].Serial, batch[i].Due, batch[i].Payload
		return row, nil
	}))
	return err
}

func (c *postgresCaller) Lease(ctx context.Context, most int) ([][]byte, error) {
	var id int64
	var payload []byte
	c.ids, c.payloads = c.ids[:0], c.payloads[:0]
	now := time.Now()
	rows, _ := c.conn.Query(ctx, leaseRows, now.UnixMilli(), most, now.Add(lease).UnixMilli()) // the rows carry the error
	_, err := pgx.ForEachRow(rows, []any{&id, &payload}, func() error {
		c.ids, c.payloads = append(c.ids, id), append(c.payloads, payload)
		return nil
	})
	if len(c.ids) == 0 {
		time.Sleep(idle)
	}
	return c.payloads, err
}

func (c *postgresCaller) Ack(ctx context.Context) error {
	done, err := c.conn.Exec(ctx, "DELETE FROM messages WHERE id = ANY ($1)", c.ids)
	if err == nil && done.RowsAffected() != int64(len(c.ids)) {
		return errors.New("leased rows were gone before their ack")
	}
	return err
}
