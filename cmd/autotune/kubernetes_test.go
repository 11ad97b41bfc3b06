package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/autotune-dev/autotune/internal/testkit"
)

// runJob runs the command of a manifest for each index, as its pods would.
func (s *site) runJob(manifest string, flags ...string) {
	var job struct {
		Spec struct {
			Completions int
			Template    struct {
				Spec struct {
					Containers []struct {
						Command []string
						Env     []struct{ Name, Value string }
					}
				}
			}
		}
	}
	text, err := os.ReadFile(testkit.Root(manifest))
	testkit.Must(s.t, err)
	testkit.Must(s.t, yaml.Unmarshal(text, &job))
	container := job.Spec.Template.Spec.Containers[0]
	for index := range max(job.Spec.Completions, 1) {
		references := []string{"$(JOB_COMPLETION_INDEX)", fmt.Sprint(index)}
		for _, v := range container.Env {
			s.env, references = append(s.env, v.Name+"="+v.Value), append(references, "$("+v.Name+")", v.Value)
		}
		var words []string
		for _, word := range container.Command {
			words = append(words, strings.NewReplacer(references...).Replace(word))
		}
		s.output(words[0], append(words[1:], flags...)...)
	}
}

func TestTheCommandsOfTheKubernetesJobs(t *testing.T) {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir()}
	self, err := exec.LookPath("autotune")
	testkit.Must(t, err)
	testkit.Must(t, os.MkdirAll(s.path("autotune/bin"), 0o700))
	testkit.Must(t, os.Symlink(self, s.path("autotune/bin/autotune")))
	workload := "op,dtype,shape\n"
	for rows := range 10 {
		workload += fmt.Sprintf("sum,f32,%dx32\n", 2+rows)
	}
	s.write("workload.csv", workload)
	flags := []string{"--device=sim:h100", "--trials=1"}
	s.runJob("deploy/kubernetes/tune.yaml", flags...)
	s.runJob("deploy/kubernetes/merge.yaml")
	s.output("autotune", append([]string{"tune", "workload.csv", "--db=alone.db"}, flags...)...)
	if got, want := s.coverage("autotune.db"), s.coverage("alone.db"); len(got) != 10 || !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
