package script

import (
	"bytes"
	"fmt"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// compiled has the latest files, since the rows of a workload share a few.
var compiled struct {
	sync.Mutex
	files map[string]compiledFile
}

type compiledFile struct {
	text    []byte
	program *starlark.Program
}

// compileOnce is [compile], unless the file is as it was the last time.
func compileOnce(path string, text []byte) (*starlark.Program, error) {
	const mostFiles = 16
	compiled.Lock()
	last, known := compiled.files[path]
	compiled.Unlock()
	if known && bytes.Equal(last.text, text) {
		return last.program, nil
	}
	if err := checkDepth(path, text); err != nil {
		return nil, err
	}
	program, err := compile(path, text)
	if err != nil {
		return nil, err
	}
	compiled.Lock()
	defer compiled.Unlock()
	if compiled.files == nil || len(compiled.files) == mostFiles {
		compiled.files = map[string]compiledFile{}
	}
	compiled.files[path] = compiledFile{text, program}
	return program, nil
}

// checkDepth refuses a long chain, such as of + or of elif. The parser limits only
// brackets, and the compiler takes time with the square of the depth.
func checkDepth(path string, text []byte) error {
	file, err := new(syntax.FileOptions).Parse(path, text, 0)
	if err != nil {
		return err
	}
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if list, ok := node.(*syntax.Comprehension); err == nil && (depth == maxDepth || ok && len(list.Clauses) > maxDepth) {
			err = located(syntax.Start(node), fmt.Errorf("the code is nested more than %d deep", maxDepth))
		}
		depth++
		return err == nil
	})
	return err
}
