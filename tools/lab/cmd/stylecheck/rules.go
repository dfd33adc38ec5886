package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

const (
	adviceInit       = "give the action before the semicolon a statement of its own"
	adviceTuple      = "give each assignment a statement of its own"
	adviceSharedLine = "give each statement a line of its own"
)

type violation struct {
	position token.Position
	advice   string
}

type checker struct {
	files      *token.FileSet
	violations []violation
}

func checkFile(files *token.FileSet, file *ast.File) []violation {
	c := &checker{files: files}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.IfStmt:
			c.checkInit(node.Init, node.Cond)
		case *ast.SwitchStmt:
			c.checkInit(node.Init, node)
		case *ast.TypeSwitchStmt:
			c.checkInit(node.Init, node.Assign)
		case *ast.BlockStmt:
			c.checkStatements(node.List)
		case *ast.CaseClause:
			c.checkStatements(node.Body)
		case *ast.CommClause:
			c.checkStatements(node.Body)
		}
	}
	return c.violations
}

func (c *checker) report(node ast.Node, advice string) {
	c.violations = append(c.violations, violation{c.files.Position(node.Pos()), advice})
}

// checkInit allows an init clause only if it declares, from one expression, a variable that the condition tests.
func (c *checker) checkInit(init ast.Stmt, condition ast.Node) {
	if init == nil {
		return
	}
	declaration, isAssignment := init.(*ast.AssignStmt)
	switch {
	case !isAssignment || declaration.Tok != token.DEFINE || !isTested(declaration, condition):
		c.report(init, adviceInit)
	case len(declaration.Rhs) > 1:
		c.report(init, adviceTuple)
	}
}

func isTested(declaration *ast.AssignStmt, condition ast.Node) bool {
	declared := sortedTexts(declaration.Lhs)
	for node := range ast.Preorder(condition) {
		name, isName := node.(*ast.Ident)
		if isName && name.Pos() > declaration.End() && slices.Contains(declared, name.Name) {
			return true
		}
	}
	return false
}

func (c *checker) checkStatements(statements []ast.Stmt) {
	previousLine := 0
	for _, statement := range statements {
		if c.files.Position(statement.Pos()).Line == previousLine {
			c.report(statement, adviceSharedLine)
		}
		previousLine = c.files.Position(statement.End()).Line
		assignment, isAssignment := statement.(*ast.AssignStmt)
		if isAssignment && len(assignment.Rhs) > 1 && !isSwap(assignment) {
			c.report(statement, adviceTuple)
		}
	}
}

func isSwap(assignment *ast.AssignStmt) bool {
	return slices.Equal(sortedTexts(assignment.Lhs), sortedTexts(assignment.Rhs))
}

func sortedTexts(expressions []ast.Expr) []string {
	var texts []string
	for _, expression := range expressions {
		texts = append(texts, types.ExprString(expression))
	}
	slices.Sort(texts)
	return texts
}
