package cuda

import (
	_ "embed"
	"regexp"
	"strings"
	"sync"
)

//go:embed helpers.cuh
var helperText string

// helper is one definition of helpers.cuh.
type helper struct {
	name, text string
	needs      helperSet // itself, and those that it uses
}

// helperSet has a bit for each helper.
type helperSet uint64

// helpers is read on first use, which spares a query the time.
var helpers = sync.OnceValues(readHelpers)

// readHelpers splits helpers.cuh at its blank lines. A definition comes after
// those that it uses.
func readHelpers() (all []helper, named map[string]helperSet) {
	defines := regexp.MustCompile(`(?m)^(?:using|struct alignas\(.*\)|extern .* char|__device__ \w+ \w+) (\w+)`)
	word := regexp.MustCompile(`\w+`)
	named = map[string]helperSet{}
	for text := range strings.SplitSeq(strings.TrimSpace(helperText), "\n\n") {
		h := helper{name: defines.FindStringSubmatch(text)[1], text: text, needs: 1 << len(all)}
		for _, name := range word.FindAllString(text, -1) {
			h.needs |= named[name]
		}
		all, named[h.name] = append(all, h), h.needs
	}
	return all, named
}

func (s helperSet) writeTo(b *strings.Builder) {
	all, _ := helpers()
	for i, h := range all {
		if s&(1<<i) != 0 {
			b.WriteString(h.text)
			b.WriteString("\n\n")
		}
	}
}

// helperNamed is a helper, with those that it uses.
func helperNamed(name string) helperSet {
	_, named := helpers()
	return named[name]
}
