package library

import (
	"bytes"
	"embed"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
)

//go:embed banner.tmpl cuda/*.tmpl cuda/runtime.[ch] autotune_ops/*.tmpl autotune_ops/*.py
var sources embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"ascii": ascii, "list": list, "productOf": productOf, "cSteps": cSteps,
		"python": python, "pythonSteps": pythonSteps, "pythonBool": pythonBool,
		"torchType": func(t fusion.DType) string { return torchTypes[t] },
		"spans":     func(axes fusion.Axes) string { return "[" + list(reflect.ValueOf(slices.Collect(axes.All()))) + "]" },
	}).ParseFS(sources, "*.tmpl", "*/*.tmpl"))
})

// printer fills a folder, and keeps the first error.
type printer struct {
	folder export.Folder
	err    error
}

func newPrinter() *printer { return &printer{folder: export.Folder{}} }

// render makes a file from the template of a name.
func (p *printer) render[T any](path, name string, data T) {
	var text bytes.Buffer
	if err := templates().ExecuteTemplate(&text, name+".tmpl", data); p.err == nil {
		p.folder[path], p.err = text.Bytes(), err
	}
}

func (p *printer) copy(path, source string) {
	if p.err == nil {
		p.folder[path], p.err = sources.ReadFile(source)
	}
}

// ascii is a user's text for the middle of a comment of one line. Nothing in it
// can end the line, continue it, or hide what follows.
func ascii(text string) string {
	quoted := strconv.QuoteToASCII(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], "??", `?\?`)
}

// list puts commas between the elements of a slice or an array.
func list(items reflect.Value) string {
	var texts []string
	for _, item := range items.Seq2() {
		texts = append(texts, fmt.Sprint(item))
	}
	return strings.Join(texts, ", ")
}

// syntax is how a language writes a dispatcher. Each is a format for one line.
type syntax struct {
	indent                          string
	offer, open, next, middle, shut string
}

func (s syntax) write(b *strings.Builder, depth int, steps []Step) {
	line := func(text string) {
		if text != "" {
			b.WriteString(strings.Repeat(s.indent, depth) + text + "\n")
		}
	}
	for _, step := range steps {
		if step.Kernel != nil {
			line(fmt.Sprintf(s.offer, step.Kernel.Number))
			continue
		}
		line(fmt.Sprintf(s.open, step.If))
		s.write(b, depth+1, step.Then)
		for len(step.Else) == 1 && step.Else[0].Kernel == nil {
			step = step.Else[0]
			line(fmt.Sprintf(s.next, step.If))
			s.write(b, depth+1, step.Then)
		}
		if step.Else != nil {
			line(s.middle)
			s.write(b, depth+1, step.Else)
		}
		line(s.shut)
	}
}

func (s syntax) body(steps []Step) string {
	var b strings.Builder
	s.write(&b, 1, steps)
	return b.String()
}
