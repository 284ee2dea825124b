package script

import (
	"iter"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"golang.org/x/net/html"
)

// An HTML body is a string in older versions of JetBrains' client, and a
// document in newer ones. To serve the scripts of both, strings can be searched
// as documents are.
func (e *engine) addDocumentMethods() {
	prototype := e.vm.Get("String").ToObject(e.vm).Get("prototype").ToObject(e.vm)
	methods := e.searches(func(this goja.Value) *html.Node {
		document, err := html.Parse(strings.NewReader(this.String()))
		if err != nil {
			panic(e.vm.NewTypeError("%s", err.Error()))
		}
		return document
	})
	for name, method := range methods {
		must(prototype.DefineDataProperty(name, method, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	}
}

// searches returns the methods that find elements below a node.
func (e *engine) searches(root func(this goja.Value) *html.Node) members {
	find := func(args arguments, matches func(n *html.Node, wanted string) bool) iter.Seq[goja.Value] {
		return func(yield func(goja.Value) bool) {
			wanted := args.Argument(0).String()
			for n := range root(args.This).Descendants() {
				if n.Type == html.ElementNode && matches(n, wanted) && !yield(e.element(n)) {
					return
				}
			}
		}
	}
	all := func(matches func(*html.Node, string) bool) goja.Value {
		return e.native(func(args arguments) goja.Value { return e.array(slices.Collect(find(args, matches))) })
	}
	by := func(name string) func(*html.Node, string) bool {
		return func(n *html.Node, wanted string) bool {
			value, ok := attribute(n, name)
			return ok && value == wanted
		}
	}
	return members{
		"getElementById": e.native(func(args arguments) goja.Value {
			for element := range find(args, by("id")) {
				return element
			}
			return goja.Null()
		}),
		"getElementsByName":    all(by("name")),
		"getElementsByTagName": all(func(n *html.Node, wanted string) bool { return wanted == "*" || strings.EqualFold(n.Data, wanted) }),
		"getElementsByClassName": all(func(n *html.Node, wanted string) bool {
			classes, _ := attribute(n, "class")
			return slices.Contains(strings.Fields(classes), wanted)
		}),
	}
}

func (e *engine) element(n *html.Node) goja.Value {
	properties := e.searches(func(goja.Value) *html.Node { return n })
	properties["tagName"] = e.vm.ToValue(n.Data)
	properties["getAttribute"] = e.native(func(args arguments) goja.Value { return e.orNull(attribute(n, args.Argument(0).String())) })
	element := e.object(properties)
	e.getter(element, "textContent", func() goja.Value {
		var text strings.Builder
		for child := range n.Descendants() {
			if child.Type == html.TextNode {
				text.WriteString(child.Data)
			}
		}
		return e.vm.ToValue(text.String())
	})
	return element
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if strings.EqualFold(a.Key, name) {
			return a.Val, true
		}
	}
	return "", false
}
