package script

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unique"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSourceBytes = 1 << 20

//go:embed ops.star
var builtinText []byte

const (
	builtinFile   = "<built-in>"
	builtinPrefix = "op_"
)

var builtinProgram = sync.OnceValues(func() (*starlark.Program, error) { return compile(builtinFile, builtinText) })

// Builtins names the built-in ops.
func Builtins() []string {
	var names []string
	for line := range bytes.Lines(builtinText) {
		if rest, ok := strings.CutPrefix(string(line), "def "+builtinPrefix); ok {
			name, _, _ := strings.Cut(rest, "(")
			names = append(names, name)
		}
	}
	return names
}

// source is a compiled file and the function of it to call.
type source struct {
	op       string // as the user knows it
	function string
	program  *starlark.Program
	text     unique.Handle[string]
}

// Sources has the text of files, by the names that ops give them.
type Sources map[string]string

func (s Spec) findSource() (source, error) {
	op := strings.TrimSpace(s.Op)
	path, function, inFile := strings.CutLast(op, ":")
	if !inFile {
		name := strings.ToLower(op)
		if strings.HasSuffix(name, ".star") {
			return source{}, fmt.Errorf("name the function too, as in %s:FUNCTION", op)
		}
		if !slices.Contains(Builtins(), name) {
			return source{}, fmt.Errorf("unknown op %q; give FILE.star:FUNCTION or one of %s", op, strings.Join(Builtins(), ", "))
		}
		program, err := builtinProgram()
		return source{op: name, function: builtinPrefix + name, program: program}, err
	}
	if s.Sources == nil && s.Dir != "" && !filepath.IsAbs(path) {
		path = strings.TrimSuffix(s.Dir, "/") + "/" + path // to clean it would misread ".." after a link
	}
	text, err := s.Sources.read(path)
	if err != nil {
		return source{}, err
	}
	program, err := compileOnce(path, text)
	return source{op, function, program, unique.Make(string(text))}, err
}

func (s Sources) read(path string) ([]byte, error) {
	text, found := s[path]
	switch {
	case s == nil:
		return ReadText(path, maxSourceBytes)
	case !found:
		return nil, fmt.Errorf("%q is not among the request's sources, and no file is read for it", path)
	}
	return decodeText(path, strings.NewReader(text), maxSourceBytes)
}

// ReadText reads a text file of at most limit bytes, in UTF-8 or in the
// encoding that its byte-order mark names.
func ReadText(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeText(path, file, limit)
}

func decodeText(path string, file io.Reader, limit int64) ([]byte, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return text, err
}

func compile(path string, text []byte) (*starlark.Program, error) {
	file, err := (&syntax.FileOptions{TopLevelControl: true, GlobalReassign: true}).Parse(path, text, 0)
	if err != nil {
		return nil, err
	}
	for _, statement := range file.Stmts {
		if load, ok := statement.(*syntax.LoadStmt); ok {
			return nil, errors.New(load.Load.String() + ": load is not allowed: a fusion is one file")
		}
	}
	syntax.Walk(file, guardComparison)
	meterFile(file)
	predeclared := new(tracer).predeclared()
	return starlark.FileProgram(file, predeclared.Has)
}

// comparisonFunctions names the function to use in place of each operator.
var comparisonFunctions = map[syntax.Token]string{
	syntax.EQL: "eq", syntax.NEQ: "ne", syntax.LT: "lt", syntax.LE: "le", syntax.GT: "gt", syntax.GE: "ge",
}

// guardName cannot be written in a program, so no program can shadow it.
func guardName(operator syntax.Token) string { return "operand of " + operator.String() }

// guardComparison passes both sides of a comparison through a function that
// refuses tensors. Starlark itself would answer `x == 3` with a silent False.
func guardComparison(node syntax.Node) bool {
	binary, ok := node.(*syntax.BinaryExpr)
	if !ok || comparisonFunctions[binary.Op] == "" || isNone(binary.X) || isNone(binary.Y) {
		return true
	}
	for _, side := range []*syntax.Expr{&binary.X, &binary.Y} {
		guard := &syntax.Ident{NamePos: binary.OpPos, Name: guardName(binary.Op)}
		*side = &syntax.CallExpr{Fn: guard, Lparen: binary.OpPos, Args: []syntax.Expr{*side}, Rparen: binary.OpPos}
	}
	return true
}

func isNone(e syntax.Expr) bool {
	name, ok := e.(*syntax.Ident)
	return ok && name.Name == "None"
}
