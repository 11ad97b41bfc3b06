package library_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/testkit"
)

// awkward has names that Python and schemas reserve or repeat, and a default that no schema can write.
const awkward = `
def f(axes, eps = 0.5, limit = float("inf")):
    output("class", minimum(sum(input("in") * input("eps_"), axes) + eps, limit))
`

func TestTheTorchPackageOnTheStandInDriver(t *testing.T) {
	t.Parallel()
	python := cmp.Or(os.Getenv("AUTOTUNE_PYTHON"), "python3")
	if err := exec.Command(python, "-c", "import importlib.util as i; assert i.find_spec('torch')").Run(); err != nil {
		if os.Getenv("AUTOTUNE_PYTHON") != "" {
			t.Fatal(python, " has no PyTorch: ", err)
		}
		t.Skip("needs PyTorch, in python3 or in AUTOTUNE_PYTHON")
	}
	driver, d := startDriver(t), everyKindOfLaunch(t, standin.Card)
	d.Tune("layer_norm_bwd f64 4x40", "", nil)
	d.Tune(testkit.Source(t, awkward)+" f32 4x8", "odd\"\nname", nil)
	folder, err := build(t, d, library.Options{}).Torch(testkit.NVRTC(t))
	testkit.Must(t, err)
	source, site := filepath.Join(t.TempDir(), "ops"), t.TempDir()
	testkit.Must(t, folder.Write(source))
	run(t, nil, python, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps", "--target", site, source)
	testkit.Must(t, os.RemoveAll(source))
	run(t, append(driver.env, "PYTHONPATH="+site, "TORCHINDUCTOR_CACHE_DIR="+t.TempDir()), python, "-B", "testdata/test_package.py")
}
