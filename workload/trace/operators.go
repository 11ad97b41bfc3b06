package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// Verdicts that are more than a reason.
var (
	errNoOp = errors.New("no built-in op does this")
	// errNoReduction is for a call that is not worth a mention, such as max(a, b).
	errNoReduction = errors.New("it is no reduction")
	// errInParts is for an operator whose own calls are to be counted in its place.
	errInParts = errors.New("so its parts are taken singly")
	// errPrelude is for one that only gives meaning to the next.
	errPrelude = errors.New("it is part of the next")
)

// translators has ATen's operators. The numbers are positions in their schemas.
var translators = map[string]*translator{
	"sum": reduction("sum"), "mean": reduction("mean"), "prod": reduction("prod"), "logsumexp": reduction("logsumexp"),
	"amax": reduction("max"), "amin": reduction("min"), "argmax": reduction("argmax"), "argmin": reduction("argmin"),
	"max": extremum("max"), "min": extremum("min"),
	"var": variance, "std": variance, "var_mean": variance, "std_mean": variance,
	"norm": vectorNorm, "linalg_vector_norm": vectorNorm,

	"_softmax": along("softmax", 1), "_log_softmax": along("log_softmax", 1),
	"_softmax_backward_data": along("softmax_bwd", 2), "_log_softmax_backward_data": along(logSoftmaxBackward, 2),
	"cross_entropy_loss": {describe: crossEntropy},
	"nll_loss_backward":  prelude, "nll_loss2d_backward": prelude,

	"layer_norm": trailing("layer_norm", 0, 4), "native_layer_norm": trailing("layer_norm", 0, 4),
	"rms_norm": trailing("rms_norm", 0, 3), "_fused_rms_norm": trailing("rms_norm", 0, 3),
	"native_layer_norm_backward": trailing("layer_norm_bwd", 1, none), "_fused_rms_norm_backward": trailing("rms_norm_bwd", 1, none),
	"group_norm": groupNorm(1, 4), "native_group_norm": groupNorm(6, 7),
	"batch_norm": batchNorm, "native_batch_norm": batchNorm, "cudnn_batch_norm": batchNorm,
}

// none is the position of an argument that an operator does not have.
const none = 1 << 10

// others are the reductions, scans and fused kernels that are listed as passed over.
var others = regexp.MustCompile(`^(triton_(red|per)_|aten::(` +
	`all|any|aminmax|count_nonzero|nan(sum|mean|median)|median|mode|kthvalue|topk|(log)?cum(sum|prod|max|min)(exp)?|_foreach_(norm|max)|` +
	`(native|cudnn)_(batch|group)_norm_backward|_native_batch_norm_legit.*|_weight_norm.*|nll_loss(2d)?_forward)$)`)

func translatorOf(name string) *translator {
	if operator, ok := strings.CutPrefix(name, "aten::"); ok && translators[operator] != nil {
		return translators[operator]
	}
	if others.MatchString(name) {
		return new(translator)
	}
	return nil
}

func reduction(op string) *translator {
	return &translator{inPlace: true, describe: func(c call, d *draft) error {
		if d.op = op; len(c.values) == 2 { // the second is then the dtype
			return d.over("")
		}
		return d.over(c.value(1))
	}}
}

// extremum gives indices too if it has a dim, and is pointwise if it has two tensors.
func extremum(op string) *translator {
	return &translator{inPlace: true, describe: func(c call, d *draft) error {
		switch {
		case len(c.values) == 1:
			d.op = op
		case c.value(1) == "":
			return errNoReduction
		default:
			d.op = "arg" + op
		}
		return d.over(c.value(1))
	}}
}

var variance = &translator{inPlace: true, describe: func(c call, d *draft) error {
	dims, correction := c.value(1), c.value(2)
	if len(c.values) == 2 { // the second is then unbiased
		dims, correction = "", dims
	}
	switch d.op = "var"; strings.TrimSuffix(correction, ".") {
	case "", "True", "1":
	case "False", "0":
		d.args = "correction=0"
	default:
		d.args = "correction=" + correction
	}
	return d.over(dims)
}}

var vectorNorm = &translator{inPlace: true, describe: func(c call, d *draft) error {
	switch order := strings.TrimSuffix(c.value(1), "."); order {
	case "", "2":
		d.op = "sum_squares"
	case "inf":
		d.op = "abs_max"
	default:
		return fmt.Errorf("no built-in op is a norm of order %s", order)
	}
	if !strings.HasPrefix(c.value(2), "[") { // it is then a dtype, or None
		return d.over("")
	}
	return d.over(c.value(2))
}}

func along(op string, dim int) *translator {
	return &translator{describe: func(c call, d *draft) error {
		d.op = op
		return d.over(c.value(dim))
	}}
}

// trailing is a norm whose normalized shape follows its input.
func trailing(op string, input, eps int) *translator {
	return &translator{input: input, describe: func(c call, d *draft) error {
		d.op = op
		d.withEps(c.value(eps))
		return d.overLast(c.value(input + 1))
	}}
}

func groupNorm(groupsAt, eps int) *translator {
	return &translator{describe: func(c call, d *draft) error {
		groups, err := strconv.ParseInt(c.value(groupsAt), 10, 64)
		if err != nil || groups < 1 || len(d.shape) < 2 || d.shape[1]%groups != 0 {
			return fmt.Errorf("its channels do not make %q groups", c.value(groupsAt))
		}
		places := d.shape.Count(d.shape.Axes() &^ fusion.AllAxes(2))
		d.op, d.shape = "group_norm", fusion.Shape{d.shape[0], groups, d.shape[1] / groups, places}
		d.withEps(c.value(eps))
		return d.over("2,3")
	}}
}

var batchNorm = &translator{inPlace: true, describe: func(c call, d *draft) error {
	if c.value(5) != "True" {
		return errors.New("outside training it reduces nothing")
	}
	d.op, d.axes = "batch_norm", d.shape.Axes()&^fusion.Axis(1)
	d.withEps(c.value(7))
	return nil
}}

func crossEntropy(c call, d *draft) error {
	smoothing, _ := strconv.ParseFloat(c.value(5), 64)
	if len(c.dims) < 2 || len(c.dims[1]) == len(d.shape) || c.given(2) || smoothing != 0 {
		return fmt.Errorf("the built-in op has no class weights, smoothing or soft labels, %w", errInParts)
	}
	d.op, d.axes = "cross_entropy", fusion.Axis(min(1, len(d.shape)-1))
	return nil
}

var prelude = &translator{input: 1, describe: func(call, *draft) error { return errPrelude }}

const logSoftmaxBackward = "log_softmax_bwd"

// follow sees a cross entropy's backward in the two operators that PyTorch makes of it.
// The first may view the logits in another shape. The operator before may be nil.
func (v *verdict) follow(before *verdict) {
	switch {
	case v.Op != logSoftmaxBackward:
	case before != nil && errors.Is(before.err, errPrelude) && before.elements == v.elements:
		v.Op = "cross_entropy_bwd"
	default:
		v.Problem, v.err = Problem{}, errNoOp
	}
}
