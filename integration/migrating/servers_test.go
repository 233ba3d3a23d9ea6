//go:build clients

package migrating

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// sockets makes a folder whose path is short enough for a socket. No server here opens a port.
func (r *reader) sockets() string {
	dir, err := os.MkdirTemp("", "guide-")
	r.check(err)
	r.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// startRedis puts a redis-cli on the path that calls this server, and gives it commands.
func (r *reader) startRedis(commands string) {
	cli, err := exec.LookPath("redis-cli")
	r.check(err)
	dir := r.sockets()
	socket := filepath.Join(dir, "redis")
	r.run(`cat >redis-cli; chmod +x redis-cli`, fmt.Sprintf("#!/bin/sh\nexec %q -e -s %q \"$@\"\n", cli, socket))
	r.serve(exec.Command("redis-server", "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", ""), "redis-cli ping")
	r.run("redis-cli", commands)
}

// postgresProgram also looks where Debian keeps the server's programs.
func postgresProgram(name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return name
}

func (r *reader) startPostgres(statements string) {
	dir, as := r.sockets(), &syscall.SysProcAttr{}
	if os.Geteuid() == 0 { // PostgreSQL does not run as root
		const nobody = 65534
		as.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		r.check(os.Chown(dir, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(postgresProgram(name), append([]string{"-D", "data"}, args...)...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"PATH=" + os.Getenv("PATH")}, as
		return cmd
	}
	if output, err := command("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale").CombinedOutput(); err != nil {
		r.Fatalf("%v\n%s", err, output)
	}
	r.env = append(r.env, "PGHOST="+dir, "PGPORT=5432", "PGUSER=postgres", "PGTZ=Asia/Kolkata")
	r.serve(command("postgres", "-F", "-k", dir, "-p", "5432", "-c", "listen_addresses="), "psql -c 'select 1'")
	r.run("psql -v ON_ERROR_STOP=1", statements)
}
