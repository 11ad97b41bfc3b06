package script

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// applyStrides gives inputs of a new graph their pitch. It returns their
// strides, and the items in a tidy form.
func applyStrides(g *fusion.Graph, shape fusion.Shape, items []string) (map[string]fusion.Strides, string, error) {
	all := map[string]fusion.Strides{}
	var tidy []string
	for _, item := range items {
		name, text, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		var list []int64
		var fields []string
		for field := range strings.SplitSeq(strings.TrimSuffix(strings.Trim(text, "()[] "), ","), ",") {
			stride, err := strconv.ParseInt(strings.TrimSpace(field), 10, 64)
			if err != nil {
				return nil, "", fmt.Errorf("%q is not of the form INPUT=S,S,1", item)
			}
			list, fields = append(list, stride), append(fields, fmt.Sprint(stride))
		}
		i := slices.IndexFunc(g.Inputs, func(in *fusion.Node) bool { return in.Name == name })
		if i < 0 {
			return nil, "", fmt.Errorf("the fusion has no input %q", name)
		}
		if _, twice := all[name]; twice {
			return nil, "", fmt.Errorf("%s is given twice", name)
		}
		in := g.Inputs[i]
		strides, pitch, err := fusion.NewStrides(list, in.Type, shape, in.Axes)
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", name, err)
		}
		if all[name] = strides; len(list) > 1 {
			in.Pitch, tidy = pitch, append(tidy, name+"="+strings.Join(fields, ","))
		}
	}
	slices.Sort(tidy)
	return all, strings.Join(tidy, " "), nil
}
