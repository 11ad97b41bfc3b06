# CUDA's headers are needed only by the GPU worker. CUDA_HOME may be a toolkit or a conda prefix.
cuda_roots := $(CUDA_HOME) $(CONDA_PREFIX) /usr/local/cuda /usr
cuda_include := $(patsubst %/cuda.h,%,$(firstword $(wildcard $(foreach root,$(cuda_roots),$(root)/include/cuda.h $(root)/targets/*/include/cuda.h))))

ifneq ($(cuda_include),)
tags := -tags cuda
export CGO_CFLAGS := -O2 -Wno-deprecated-declarations -I$(CURDIR)/cmd/autotune-gpu/include -idirafter $(cuda_include)
export CGO_LDFLAGS := $(addprefix -L,$(wildcard $(cuda_include)/../lib/stubs $(cuda_include)/../lib64/stubs))
endif

# The tag or commit of this checkout, and not of one that it was unpacked in.
VERSION := $(if $(wildcard .git),$(shell git describe --tags --always --dirty 2>/dev/null))
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

.PHONY: build autotune worker install uninstall dist distcheck slurmcheck standin run test lint gpu-kit rehearse bench clean

build: autotune worker

autotune:
	CGO_ENABLED=0 go build -ldflags "-X github.com/autotune-dev/autotune/internal/cli.stamp=$(VERSION)" -o bin/autotune ./cmd/autotune

worker:
ifeq ($(cuda_include),)
	@echo "cuda.h was not found, so bin/autotune-gpu is not built. To tune on a GPU, set CUDA_HOME." >&2
else
	CGO_ENABLED=1 go build $(tags) -o bin/autotune-gpu ./cmd/autotune-gpu
endif

run: build
	bin/autotune tune examples/quickstart.csv --trials 64

# Lays the commands, their completions and the manual out under a prefix.
define lay_out
	install -D -t "$(1)/bin" bin/autotune $(if $(cuda_include),bin/autotune-gpu)
	mkdir -p $(foreach dir,bash-completion/completions zsh/site-functions fish/vendor_completions.d doc/autotune,"$(1)/share/$(dir)")
	bin/autotune completion bash >"$(1)/share/bash-completion/completions/autotune"
	bin/autotune completion zsh >"$(1)/share/zsh/site-functions/_autotune"
	bin/autotune completion fish >"$(1)/share/fish/vendor_completions.d/autotune.fish"
	cp -R README.md CHANGELOG.md deploy docs examples "$(1)/share/doc/autotune"
endef

# The shell does not expand the tilde of PREFIX=~/DIR in every case.
installed = $(DESTDIR)$(if $(filter ~/%,$(PREFIX)),$(HOME)$(PREFIX:~%=%),$(PREFIX))

install: build
	$(call lay_out,$(installed))

uninstall:
	cd "$(installed)" && rm -rf bin/autotune bin/autotune-gpu share/doc/autotune \
		share/bash-completion/completions/autotune share/zsh/site-functions/_autotune share/fish/vendor_completions.d/autotune.fish

release = autotune-$(or $(VERSION),devel)-$(shell go env GOOS)-$(shell go env GOARCH)

# An archive of what `make install` installs. See docs/install.md.
dist: build
	@test -n "$(cuda_include)" || echo "The archive will lack autotune-gpu, and so cannot tune on a GPU." >&2
	rm -rf dist/$(release)
	$(call lay_out,dist/$(release))
	tar -C dist --sort=name --owner=0 --group=0 --numeric-owner -czf dist/$(release).tar.gz $(release)
	rm -r dist/$(release)

# Runs the main job from the archive, and from an install of a clone of the last commit.
distcheck: dist
	AUTOTUNE_ARCHIVE=$(CURDIR)/dist/$(release).tar.gz go test -count=1 -run TestReleases ./cmd/autotune

# Runs deploy/slurm on a Slurm of its own, on loopback. See docs/clusters.md.
slurmcheck:
	go test -count=1 -v -run TestSlurm ./cmd/autotune -slurm

# The stand-in driver, on which the tests run the worker.
standin:
ifneq ($(cuda_include),)
	mkdir -p bin/standin
	$(CC) -shared -fPIC -Wall -Wextra -Werror -isystem $(cuda_include) -o bin/standin/libcuda.so.1 internal/standin/shim/shim.c
	ln -sf libcuda.so.1 bin/standin/libnvidia-ml.so.1
	go build -o bin/standin/standin ./internal/standin/cmd/standin
endif

test: build standin
	go test ./...

lint:
	go vet $(tags) ./...
	golangci-lint run $(subst -tags,--build-tags,$(tags)) ./...
	ruff check && ruff format --check && mypy

# A folder to copy to a host that has a GPU and no Go. See docs/gpu-kit.md.
gpu-kit: build
	@test -n "$(cuda_include)" || { echo "The kit needs the worker: set CUDA_HOME." >&2; exit 1; }
	rm -rf dist/gpu-kit && mkdir -p dist/gpu-kit
	cp -r bin/autotune bin/autotune-gpu kit/*.* examples/workloads dist/gpu-kit
	CGO_ENABLED=0 go test -c -ldflags=-s -o dist/gpu-kit/gpu.test ./measure/gpu
	strip dist/gpu-kit/autotune dist/gpu-kit/autotune-gpu

# The kit on the stand-in driver. python3 must have PyTorch.
rehearse: gpu-kit standin
	XDG_CACHE_HOME=$(CURDIR)/dist/cache bin/standin/standin bin/standin python3 dist/gpu-kit/kit.py --rehearsal --out dist/rehearsal

bench:
	go test -run '^$$' -bench . -benchmem ./...

clean:
	rm -rf bin dist
