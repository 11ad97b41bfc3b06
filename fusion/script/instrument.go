package script

import (
	"strings"

	"go.starlark.net/syntax"
)

// meterFile rewrites a program to pay the [meter].
func meterFile(file *syntax.File) { syntax.Walk(file, meterNode) }

func meterNode(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.File:
		n.Stmts = meterUpdates(n.Stmts)
	case *syntax.DefStmt:
		n.Body = meterUpdates(n.Body)
	case *syntax.ForStmt:
		n.Body = meterUpdates(n.Body)
	case *syntax.IfStmt:
		n.True, n.False = meterUpdates(n.True), meterUpdates(n.False)
	case *syntax.BinaryExpr:
		if n.Op != syntax.EQ && n.Op != syntax.AND && n.Op != syntax.OR { // EQ is a keyword argument or a default
			n.X, n.Y = through(meterLeft, n.X, n.OpPos), through(rightOf(n.Op), n.Y, n.OpPos)
		}
	case *syntax.UnaryExpr:
		if n.Op == syntax.MINUS || n.Op == syntax.TILDE {
			n.X = through(meterOperand, n.X, n.OpPos)
		}
	case *syntax.IndexExpr:
		n.Y = through(meterOperand, n.Y, n.Lbrack)
	case *syntax.SliceExpr:
		n.X = through(meterOperand, n.X, n.Lbrack)
	case *syntax.DictEntry:
		n.Key = through(meterOperand, n.Key, n.Colon)
	case *syntax.CallExpr:
		if name, ok := n.Fn.(*syntax.Ident); ok && strings.Contains(name.Name, " ") {
			break // it is not the user's
		}
		n.Fn = through(meterCallee, n.Fn, n.Lparen)
		for _, arg := range n.Args {
			if spread, ok := arg.(*syntax.UnaryExpr); ok && (spread.Op == syntax.STAR || spread.Op == syntax.STARSTAR) {
				spread.X = through(meterOperand, spread.X, spread.OpPos)
			}
		}
	}
	return true
}

// through is a call of a function on an expression.
func through(function string, e syntax.Expr, at syntax.Position) syntax.Expr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: function}, Lparen: at, Args: []syntax.Expr{e}, Rparen: at}
}

func rightOf(operator syntax.Token) string {
	if operator != syntax.STAR && operator != syntax.PERCENT {
		operator = syntax.PLUS
	}
	return meterRight + operator.String()
}

// meterUpdates makes `x += y` into `x += right((left(x), y)[1])`. That reads x twice, so
// the parts of an indexed x are first put in variables.
func meterUpdates(body []syntax.Stmt) (metered []syntax.Stmt) {
	for _, statement := range body {
		if update, ok := statement.(*syntax.AssignStmt); ok && update.Op != syntax.EQ {
			metered = append(metered, meterUpdate(update)...)
		}
		metered = append(metered, statement)
	}
	return metered
}

func meterUpdate(update *syntax.AssignStmt) (before []syntax.Stmt) {
	at := update.OpPos
	variable := func(name string) syntax.Expr { return &syntax.Ident{NamePos: at, Name: name} }
	for paren, ok := update.LHS.(*syntax.ParenExpr); ok; paren, ok = update.LHS.(*syntax.ParenExpr) {
		update.LHS = paren.X
	}
	var current syntax.Expr
	switch target := update.LHS.(type) {
	case *syntax.Ident:
		current = &syntax.Ident{NamePos: target.NamePos, Name: target.Name}
	case *syntax.IndexExpr:
		const container, index = "updated container", "updated index"
		before = []syntax.Stmt{
			&syntax.AssignStmt{OpPos: at, Op: syntax.EQ, LHS: variable(container), RHS: target.X},
			&syntax.AssignStmt{OpPos: at, Op: syntax.EQ, LHS: variable(index), RHS: target.Y},
		}
		target.X, target.Y = variable(container), variable(index)
		current = &syntax.IndexExpr{X: variable(container), Lbrack: at, Y: variable(index), Rbrack: at}
	default: // nothing else can be assigned to
		return nil
	}
	both := &syntax.TupleExpr{List: []syntax.Expr{through(meterLeft, current, at), update.RHS}}
	second := &syntax.IndexExpr{X: both, Lbrack: at, Y: &syntax.Literal{Token: syntax.INT, TokenPos: at, Raw: "1", Value: int64(1)}, Rbrack: at}
	update.RHS = through(rightOf(update.Op-syntax.PLUS_EQ+syntax.PLUS), second, at)
	return before
}
