package cuda

import (
	"fmt"
	"strings"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

type printer struct {
	strings.Builder
	depth   int
	helpers helperSet
}

// line writes the pieces on one indented line.
func (p *printer) line(pieces ...string) {
	for range p.depth {
		p.WriteString("  ")
	}
	for _, piece := range pieces {
		p.WriteString(piece)
	}
	p.WriteByte('\n')
}

func (p *printer) entry(k *kir.Kernel, s *kir.Stage, name string) {
	var parameters []string
	for _, b := range k.Buffers {
		switch b.Space {
		case kir.Input:
			parameters = append(parameters, "const "+p.typeName(b.Type)+" *__restrict__ "+b.Name)
		case kir.Output:
			parameters = append(parameters, p.typeName(b.Type)+" *__restrict__ "+b.Name)
		default: // other blocks write it while this one runs
			parameters = append(parameters, p.typeName(b.Type)+" *"+b.Name)
		}
	}
	for _, v := range k.Values() {
		parameters = append(parameters, p.typeName(v.Type)+" "+v.Name)
	}
	bounds, cluster := fmt.Sprint(s.Threads()), ""
	if s.MinResident > 1 {
		bounds += fmt.Sprint(", ", s.MinResident)
	}
	if s.ClusterSize() > 1 {
		cluster = fmt.Sprintf("__cluster_dims__(%d, %d, 1) ", s.Cluster[0], s.Cluster[1])
	}
	p.line(`extern "C" __global__ void `, cluster, "__launch_bounds__(", bounds, ") ", name, "(\n    ", strings.Join(parameters, ",\n    "), ") {")
	p.indented(s.Body)
	p.line("}")
}

func (p *printer) indented(body []kir.Stmt) {
	p.depth++
	p.body(body)
	p.depth--
}

func (p *printer) body(body []kir.Stmt) {
	for i := 0; i < len(body); i++ {
		// A scalar that is assigned at once is declared with its value.
		if alloc, ok := body[i].(kir.Alloc); ok && i+1 < len(body) && alloc.Buffer.Space == kir.Local {
			if store, ok := body[i+1].(kir.Store); ok && store.To.Buffer == alloc.Buffer && len(store.To.Args) == 0 {
				p.line(p.typeName(store.To.Type), " ", p.simple(store))
				i++
				continue
			}
		}
		p.stmt(body[i])
	}
}

func (p *printer) stmt(stmt kir.Stmt) {
	switch s := stmt.(type) {
	case kir.For:
		p.loop(s)
	case kir.If:
		p.branch(s)
	case kir.Comment:
		p.line("// ", string(s))
	case kir.Alloc:
		p.alloc(s)
	case kir.Let:
		p.line("const ", p.typeName(s.Var.Type), " ", s.Var.Name, " = ", p.expr(s.Value), ";")
	case kir.Arrive:
		if add := "atomicAdd(&" + p.expr(s.Counter) + ", 1);"; s.Var != nil {
			p.line("const int ", s.Var.Name, " = ", add)
		} else {
			p.line(add)
		}
	case kir.Await:
		p.line("while (*(volatile int *)&", p.expr(s.Counter), " < ", p.expr(s.Count), ") {}")
	default:
		p.line(p.simple(s))
	}
}

// simple is the text of a statement that can follow a loop or a test on its
// line, or "" for any other.
func (p *printer) simple(stmt kir.Stmt) string {
	switch s := stmt.(type) {
	case kir.Store:
		if s.Value.Op == kir.Add && kir.Equal(s.Value.Args[0], s.To) {
			return p.expr(s.To) + " += " + p.expr(s.Value.Args[1]) + ";"
		}
		return p.expr(s.To) + " = " + p.expr(s.Value) + ";"
	case kir.LoadVector:
		return fmt.Sprintf("%s<%d>(&%s, &%s);", p.use(hinted("load_vector", s.Streaming)), s.Count, p.expr(s.To), p.expr(s.From))
	case kir.StoreVector:
		separator := ",\n" + strings.Repeat("  ", p.depth+2)
		return p.use(hinted("store_vector", s.Streaming)) + "(&" + p.expr(s.To) + separator + p.list(s.Values, separator) + ");"
	case kir.Refresh:
		return p.use("refresh") + "(" + s.Buffer.Name + ");"
	case kir.CopyAsync:
		return fmt.Sprintf("%s(&%s, &%s, %s);", p.use(hinted("copy_async", s.Streaming)), p.expr(s.To), p.expr(s.From), p.expr(s.Bytes))
	case kir.AwaitCopies:
		return fmt.Sprintf("%s<%d>();", p.use("await_copies"), s.Pending)
	case kir.Plain:
		if s == kir.Return {
			return "return;"
		}
		return p.call(plainCalls[s]) + ";"
	case kir.Pending:
		return s.String() + ";"
	}
	return ""
}

var plainCalls = [...]string{
	kir.Barrier: "__syncthreads", kir.Fence: "__threadfence",
	kir.CommitCopies: "commit_copies", kir.ClusterBarrier: "sync_cluster", kir.LeaveCluster: "leave_cluster",
}

func hinted(access string, streaming bool) string {
	if streaming {
		return access + "_once"
	}
	return access
}

// block writes a header and the body that it governs.
func (p *printer) block(header string, body []kir.Stmt) {
	const width = 110
	if len(body) == 1 {
		if text := p.simple(body[0]); text != "" && 2*p.depth+len(header)+len(text) < width && !strings.Contains(text, "\n") {
			p.line(header, " ", text)
			return
		}
	}
	p.line(header, " {")
	p.indented(body)
	p.line("}")
}

func (p *printer) loop(s kir.For) {
	v := s.Var.Name
	header := "for (" + p.typeName(s.Var.Type) + " " + v + " = 0; " + v + " < " + p.expr(s.Extent) + "; ++" + v + ")"
	switch s.Binding {
	case scheduler.Serial:
		p.line("#pragma unroll 1")
	case scheduler.Unroll:
		p.line("#pragma unroll")
	default:
		header = s.Binding.String() + " " + header
	}
	p.block(header, s.Body)
}

func (p *printer) branch(s kir.If) {
	if len(s.Else) > 0 {
		p.line("if (", p.expr(s.Cond), ") {")
		p.indented(s.Then)
		p.line("} else {")
		p.indented(s.Else)
		p.line("}")
		return
	}
	for len(s.Then) == 1 {
		inner, ok := s.Then[0].(kir.If)
		if !ok || len(inner.Else) > 0 {
			break
		}
		s.Cond, s.Then = kir.Apply(kir.And, s.Cond, inner.Cond), inner.Then
	}
	p.block("if ("+p.expr(s.Cond)+")", s.Then)
}

func (p *printer) alloc(s kir.Alloc) {
	if t := p.typeName(s.Buffer.Type); s.Buffer.Space == kir.Staging {
		p.line(t, " *const ", s.Buffer.Name, " = (", t, " *)&", p.use("staging"), "[", fmt.Sprint(s.Buffer.Offset), "];")
		return
	}
	text := p.typeName(s.Buffer.Type) + " " + s.Buffer.Name
	if s.Buffer.Space == kir.Shared {
		text = "__shared__ " + text
	}
	if text += p.subscripts(s.Buffer.Shape); s.Zeroed {
		text += " = {}"
	}
	p.line(text, ";")
}
