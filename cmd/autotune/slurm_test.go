package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
)

var withSlurm = flag.Bool("slurm", false, "start munged, slurmctld and slurmd, and run deploy/slurm on them")

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(4 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// start runs a daemon until the test ends.
func (s *site) start(name string, args ...string) {
	var log bytes.Buffer
	path, _ := exec.LookPath(name)
	cmd := s.command(cmp.Or(path, "/usr/sbin/"+name), args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
	if err := cmd.Start(); err != nil {
		s.t.Fatalf("%v: on Debian, install slurm-wlm", err)
	}
	s.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if _ = cmd.Wait(); s.t.Failed() {
			s.t.Logf("%s said:\n%s", name, &log)
		}
	})
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// The node has what the scripts ask for, on paper: three GPUs with eight cores each.
const slurmConf = `ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=%[3]d
SlurmdPort=%[4]d
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=%[2]s
SlurmdUser=%[2]s
AuthInfo=socket=%[1]s/munge.sock,cred_expire=10
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=24 Gres=gpu:3
PartitionName=all Nodes=node Default=YES
`

// startSlurm starts a cluster of one node, with its own key, ports and state.
func startSlurm(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir()}
	me, err := user.Current()
	testkit.Must(t, err)
	s.env = []string{"SLURM_CONF=" + s.path("slurm.conf")}
	s.write("slurm.conf", fmt.Sprintf(slurmConf, s.dir, me.Username, freePort(t), freePort(t)))
	s.write("gres.conf", "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\nName=gpu File=/dev/full\n")
	s.write("munge.key", rand.Text()+rand.Text())
	// Without --force, munged wants every user to be able to reach its socket.
	s.start("munged", "--foreground", "--force", "--socket="+s.path("munge.sock"), "--key-file="+s.path("munge.key"),
		"--pid-file="+s.path("munge.pid"), "--seed-file="+s.path("munge.seed"))
	s.await("munged", func() bool { _, err := os.Stat(s.path("munge.sock")); return err == nil })
	s.start("slurmctld", "-D")
	s.start("slurmd", "-D", "-N", "node")
	s.await("the node", func() bool {
		state, _ := s.command("sinfo", "--noheader", "--format=%t").Output()
		return string(state) == "idle\n"
	})
	t.Cleanup(func() {
		s.output("scancel", "--partition=all")
		s.await("the jobs to end", s.idle)
	})
	return s
}

func (s *site) idle() bool { return s.output("squeue", "--noheader") == "" }

// writerOf is the process that listens at a database's socket.
func writerOf(t *testing.T, path string) int {
	connection, err := net.Dial("unix", db.SocketPath(path))
	testkit.Must(t, err)
	defer connection.Close()
	file, err := connection.(*net.UnixConn).File()
	testkit.Must(t, err)
	defer file.Close()
	peer, err := syscall.GetsockoptUcred(int(file.Fd()), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	testkit.Must(t, err)
	return int(peer.Pid)
}

func TestSlurm(t *testing.T) {
	if !*withSlurm {
		t.Skip("`make slurmcheck` runs this, since it needs Slurm and takes a minute")
	}
	s, workload := startSlurm(t), "op,dtype,shape\n"
	for _, op := range []string{"sum", "softmax", "rms_norm"} {
		workload += fmt.Sprintf("%s,f32,512x1024\n%[1]s,f32,2048x1024\n", op)
	}
	s.write("workload.csv", workload)
	flags := []string{"--device", "sim:h100", "--strategy", "exhaustive"}
	jobs := strings.Fields(s.output(testkit.Root("deploy/slurm/submit.sh"), append([]string{"workload.csv", "3", "all.db"}, flags...)...))

	// One task is killed outright, and one is told that its time is nearly up.
	interrupt := map[int]func(path string){
		1: func(path string) { testkit.Must(t, syscall.Kill(writerOf(t, path), syscall.SIGKILL)) },
		2: func(string) { s.output("scancel", "--batch", "--signal=USR1", jobs[0]+"_2") },
	}
	shard := func(index int) string { return s.path(fmt.Sprintf("all.db.shards/%d-of-3", index)) }
	stored := map[int]int{}
	s.await("the first trials", func() bool {
		for index, stop := range interrupt {
			if found, _ := db.Check(t.Context(), shard(index)+".db"); found.Trials > 0 && stored[index] == 0 {
				stop(shard(index) + ".db")
				stored[index] = found.Trials
			}
		}
		return len(stored) == len(interrupt)
	})
	s.await("the merge", s.idle)

	for index := range 3 {
		log, err := os.ReadFile(shard(index) + ".log")
		testkit.Must(t, err)
		found, err := db.Check(t.Context(), shard(index)+".db")
		t.Logf("shard %d was stopped at %d of %d trials (%v):\n%s", index, stored[index], found.Trials, err, log)
		if bytes.Contains(log, []byte("after 1 restarts")) != (interrupt[index] != nil) || stored[index] >= found.Trials {
			t.Errorf("shard %d was not requeued as it should have been", index)
		}
	}
	for _, job := range []string{jobs[0] + "_0", jobs[0] + "_1", jobs[0] + "_2", jobs[1]} {
		if state := s.output("scontrol", "show", "job", job); !strings.Contains(state, "JobState=COMPLETED") {
			t.Errorf("job %s: %s", job, state)
		}
	}
	s.output("autotune", append([]string{"tune", "workload.csv", "--db", "alone.db"}, flags...)...)
	if got, want := s.coverage("all.db"), s.coverage("alone.db"); !maps.Equal(got, want) {
		t.Errorf("the merge has %d trials, which are not the %d of one run", len(got), len(want))
	} else {
		t.Logf("the merge has the same %d trials, times and winners as one run", len(got))
	}
}
