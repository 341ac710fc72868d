// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ONNX operators that work element by element. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/import/onnx_call.h"

#define MAX_OPERANDS 64
#define MAX_WHOLE_POWER 16
#define SETTLED 15 /* beyond this, an exporter may replace a curve by its asymptote */
#define SAME_CURVE 1e-6

static struct sketch *sketch_of(const struct call *call)
{
	return &call->run->sketch;
}

static struct element activate(const struct call *call, struct element x,
			       enum activation activation)
{
	return sketch_activate(sketch_of(call), x, activation, call->alpha);
}

static int add(struct call *call, const struct element *x, struct element *y)
{
	*y = x[0];
	for (size_t k = 1; k < call->inputs; k++)
		*y = sketch_add(sketch_of(call), *y, call->alpha, x[k]);
	return 0;
}

static int mean(struct call *call, const struct element *x, struct element *y)
{
	add(call, x, y);
	*y = element_affine(*y, 1 / (double)call->inputs, 0);
	return 0;
}

static int negate(struct call *call, const struct element *x, struct element *y)
{
	*y = element_affine(*x, -1, call->alpha);
	return 0;
}

static int multiply(struct call *call, const struct element *x, struct element *y)
{
	*y = sketch_multiply(sketch_of(call), x[0], x[1]);
	return 0;
}

static int need_constants(const struct call *call, const struct element *x)
{
	for (size_t k = 0; k < call->inputs; k++)
		if (!element_is_constant(x[k]))
			return fail(EINVAL, "this operator is supported only on constants");
	return 0;
}

static int divide(struct call *call, const struct element *x, struct element *y)
{
	bool whole = call->in[0]->whole;

	if (element_is_constant(x[0]) && element_is_constant(x[1]))
		*y = element_constant(whole ? trunc(x[0].offset / x[1].offset) :
					      x[0].offset / x[1].offset);
	else
		*y = sketch_multiply(sketch_of(call), x[0], activate(call, x[1], ACT_RECIPROCAL));
	return whole ? need_constants(call, x) : 0;
}

static int power(struct call *call, const struct element *x, struct element *y)
{
	double exponent = x[1].offset, halves = 2 * fabs(exponent);
	struct sketch *sketch = sketch_of(call);

	if (element_is_constant(x[0]) && element_is_constant(x[1])) {
		*y = element_constant(pow(x[0].offset, exponent));
		y->offset = call->in[0]->whole ? trunc(y->offset) : y->offset;
		return 0;
	}
	if (element_is_constant(x[0]) && x[0].offset > 0 && !call->in[0]->whole) {
		*y = activate(call, element_affine(x[1], log(x[0].offset), 0), ACT_EXP);
		return 0;
	}
	if (!element_is_constant(x[1]) || call->in[0]->whole ||
	    (halves > 2 * MAX_WHOLE_POWER && exponent == floor(exponent)))
		return fail(EINVAL, "its exponent varies or is a whole number above %d",
			    MAX_WHOLE_POWER);
	if (halves != floor(halves) || halves > 2 * MAX_WHOLE_POWER) {
		*y = activate(call, element_affine(activate(call, x[0], ACT_LOG), exponent, 0),
			      ACT_EXP);
		return 0;
	}
	*y = (int)halves % 2 ? activate(call, x[0], ACT_SQRT) : element_constant(1);
	for (int k = 0; k < (int)halves / 2; k++)
		*y = sketch_multiply(sketch, *y, x[0]);
	if (exponent < 0)
		*y = activate(call, *y, ACT_RECIPROCAL);
	return 0;
}

static int extreme(struct call *call, const struct element *x, struct element *y)
{
	*y = sketch_extreme(sketch_of(call), x, call->inputs, call->alpha);
	return 0;
}

static int clip(struct call *call, const struct element *x, struct element *y)
{
	struct element low =
		call_input(call, 1) ? x[1] : element_constant(call_number(call, "min", -INFINITY));
	struct element high =
		call_input(call, 2) ? x[2] : element_constant(call_number(call, "max", INFINITY));

	if (element_is_constant(low) && element_is_constant(high)) {
		*y = sketch_clamp(sketch_of(call), x[0], low.offset, high.offset);
		return 0;
	}
	*y = sketch_extreme(sketch_of(call), (struct element[]){ x[0], low }, 2, 1);
	*y = sketch_extreme(sketch_of(call), (struct element[]){ *y, high }, 2, -1);
	return 0;
}

/* With a slope for each element, the layers of a leaky ReLU would each be one wide. */
static int parametric_relu(struct call *call, const struct element *x, struct element *y)
{
	struct sketch *sketch = sketch_of(call);
	struct element positive;

	if (call->in[1]->count == 1 && element_is_constant(x[1])) {
		*y = sketch_activate(sketch, x[0], ACT_LEAKY_RELU, x[1].offset);
		return 0;
	}
	if (call->opset < 7 && call->in[0]->shape.rank > 2)
		return fail(EINVAL, "its slopes are placed as before version 7 of ONNX");
	positive = activate(call, x[0], ACT_RELU);
	*y = sketch_multiply(sketch, sketch_add(sketch, x[0], -1, positive), x[1]);
	*y = sketch_add(sketch, positive, 1, *y);
	return 0;
}

static int selu(struct call *call, const struct element *x, struct element *y)
{
	if (call_attribute(call, "alpha") || call_attribute(call, "gamma"))
		*y = element_affine(activate(call, *x, ACT_ELU),
				    call_number(call, "gamma", call->beta), 0);
	else
		*y = sketch_activate(sketch_of(call), *x, ACT_SELU, 0);
	return 0;
}

static int celu(struct call *call, const struct element *x, struct element *y)
{
	if (!(call->alpha > 0))
		return fail(EINVAL, "its alpha is %g; expected a positive one", call->alpha);
	*y = sketch_activate(sketch_of(call), element_affine(*x, 1 / call->alpha, 0), ACT_ELU, 1);
	*y = element_affine(*y, call->alpha, 0);
	return 0;
}

static int gelu(struct call *call, const struct element *x, struct element *y)
{
	*y = activate(call, *x,
		      call_text_is(call, "approximate", "tanh", false) ? ACT_GELU_TANH : ACT_GELU);
	return 0;
}

/* x sigmoid(alpha x) */
static int swish(struct call *call, const struct element *x, struct element *y)
{
	*y = element_affine(*x, call->alpha == 0 ? 0.5 : call->alpha, 0);
	if (call->alpha != 0)
		*y = element_affine(sketch_activate(sketch_of(call), *y, ACT_SILU, 0),
				    1 / call->alpha, 0);
	return 0;
}

static int hard_sigmoid(struct call *call, const struct element *x, struct element *y)
{
	*y = sketch_clamp(sketch_of(call), element_affine(*x, call->alpha, call->beta), 0, 1);
	return 0;
}

/* 1 if @a >= @b, and else 0 */
static struct element at_least(const struct call *call, struct element a, struct element b)
{
	if (element_is_constant(a) && element_is_constant(b))
		return element_constant(a.offset >= b.offset);
	return sketch_activate(sketch_of(call), sketch_add(sketch_of(call), a, -1, b), ACT_STEP, 0);
}

/* Alpha is 1 for the greater and 0 for the less, and beta 1 if equal counts too. */
static int compare(struct call *call, const struct element *x, struct element *y)
{
	int first = (call->alpha != 0) != (call->beta != 0);

	*y = at_least(call, x[first], x[!first]);
	if (call->beta == 0)
		*y = element_affine(*y, -1, 1);
	return 0;
}

static int equal(struct call *call, const struct element *x, struct element *y)
{
	struct element above = at_least(call, x[0], x[1]);

	*y = sketch_multiply(sketch_of(call), above, at_least(call, x[1], x[0]));
	return 0;
}

static int either(struct call *call, const struct element *x, struct element *y)
{
	*y = sketch_extreme(sketch_of(call), x, 2, 1);
	return 0;
}

static int where(struct call *call, const struct element *x, struct element *y)
{
	struct sketch *sketch = sketch_of(call);

	if (element_is_constant(x[0]))
		*y = x[x[0].offset != 0 ? 1 : 2];
	else
		*y = sketch_dot(sketch, (struct element[]){ x[0], element_affine(x[0], -1, 1) }, 1,
				x + 1, 1, 2);
	return 0;
}

/* Alpha is 1 for the floor and -1 for the ceiling. */
static int round_off(struct call *call, const struct element *x, struct element *y)
{
	*y = element_constant(call->alpha * floor(call->alpha * x->offset));
	return need_constants(call, x);
}

static int modulo(struct call *call, const struct element *x, struct element *y)
{
	double rest = fmod(x[0].offset, x[1].offset);
	bool turns = call_number(call, "fmod", 0) == 0 && rest * x[1].offset < 0;

	*y = element_constant(turns ? rest + x[1].offset : rest);
	return need_constants(call, x);
}

static int run_elements(struct call *call)
{
	const struct array *spread[MAX_OPERANDS] = {};
	struct element x[MAX_OPERANDS] = {};
	struct shape shape = {};
	struct array *y;

	for (size_t k = 0; k < call->inputs; k++)
		if (call->in[k] && shape_broadcast(&shape, &call->in[k]->shape))
			return -EINVAL;
	for (size_t k = 0; k < call->inputs; k++) {
		spread[k] = call->in[k];
		if (spread[k] && spread[k]->count != shape_count(&shape))
			spread[k] = array_broadcast(call->run, call->in[k], shape);
		if (call->in[k] && !spread[k])
			return -EINVAL;
	}
	y = array_create(call->run, shape);
	if (call_give(call, y) || run_spend(call->run, y->count * (call->inputs - 1)))
		return -EINVAL;
	y->whole = call->op->each == compare || call->op->each == equal ||
		   call->in[call->op->each == where]->whole;
	for (size_t e = 0; e < y->count; e++) {
		for (size_t k = 0; k < call->inputs; k++)
			x[k] = spread[k] ? spread[k]->at[e] : element_constant(0);
		if (!call->op->each)
			y->at[e] = activate(call, *x, call->op->activation);
		else if (call->op->each(call, x, &y->at[e]))
			return -EINVAL;
	}
	return 0;
}

/*
 * Exporters spell an activation that their version of ONNX lacks in many ways, all of them smooth
 * operators on one tensor and on single numbers. So the same operators are run on these points,
 * and if the results are those of an activation, that takes the place of the spelling.
 */
static const double points[] = { -300,	-40,   -17,   -9.3, -5.1, -3.2, -2.9, -2.1, -1.37,
				 -0.83, -0.41, -0.07, 0.05, 0.33, 0.71, 1.19, 1.9,  2.8,
				 3.3,	4.7,   8.1,   14,   23,	  60,	500 };

static const struct array *origin_of(const struct array *array)
{
	return array->origin ?: array;
}

/* What stands for input @x while @origin has the values of @points; NULL if nothing can. */
static const struct array *shadow_of(struct call *call, const struct array *x,
				     const struct array *origin)
{
	struct array *shadow;

	if (x->origin == origin)
		return x->shadow;
	if (x == origin) {
		shadow = array_create(call->run, SHAPE(ARRAY_SIZE(points)));
		for (size_t k = 0; shadow && k < shadow->count; k++)
			shadow->at[k] = element_constant(points[k]);
		return shadow;
	}
	if (x->count != 1 || !array_is_constant(x))
		return NULL;
	/* A choice is followed only at zero and far out, where the points lie on both sides. */
	if (call->op->each == compare &&
	    (call->in[0] != origin || (x->at->offset != 0 && !(fabs(x->at->offset) >= SETTLED &&
							       fabs(x->at->offset) < 2 * SETTLED))))
		return NULL;
	return array_reshape(call->run, x, SHAPE(1));
}

static bool follow_shadows(struct call *call, const struct array *origin)
{
	const struct array *in[MAX_OPERANDS] = {};
	int choices = call->op->each == compare;
	struct call shadow = *call;
	struct array *out;

	shadow.in = in;
	shadow.out = &out;
	if (origin->count != call->out[0]->count ||
	    (call->op->each == compare && !array_is_constant(call->in[1])))
		return false;
	for (size_t k = 0; k < call->inputs; k++) {
		in[k] = call->in[k] ? shadow_of(call, call->in[k], origin) : NULL;
		if (!in[k])
			return false;
		choices += call->in[k] == origin ? 0 : call->in[k]->choices;
	}
	if (choices > 1 || run_elements(&shadow) || out->count != ARRAY_SIZE(points))
		return false;
	call->out[0]->choices = choices;
	call->out[0]->origin = origin;
	call->out[0]->shadow = out;
	return true;
}

static bool is_curve(const struct array *shadow, enum activation activation)
{
	for (size_t k = 0; k < ARRAY_SIZE(points); k++) {
		double y = activation_value(activation, 1, points[k]);

		if (!(fabs(shadow->at[k].offset - y) <= SAME_CURVE * fmax(fabs(y), 0.1)))
			return false;
	}
	return true;
}

static void recognize(struct call *call)
{
	static const enum activation spelt[] = { ACT_SILU,     ACT_GELU, ACT_GELU_TANH, ACT_MISH,
						 ACT_SOFTPLUS, ACT_ELU,	 ACT_HARDSWISH };
	struct array *y = call->out[0];

	for (size_t k = 0; k < call->inputs && !y->origin; k++)
		if (call->in[k] && !array_is_constant(call->in[k]))
			follow_shadows(call, origin_of(call->in[k]));
	for (size_t a = 0; y->origin && call->inputs > 1 && a < ARRAY_SIZE(spelt); a++) {
		if (!is_curve(y->shadow, spelt[a]))
			continue;
		for (size_t e = 0; e < y->count; e++)
			y->at[e] = sketch_activate(sketch_of(call), y->origin->at[e], spelt[a],
						   spelt[a] == ACT_ELU);
	}
}

int call_each(struct call *call)
{
	bool variadic = call->op->least == 1 && (call->op->each == add || call->op->each == mean ||
						 call->op->each == extreme);

	if (call->inputs > (variadic ? MAX_OPERANDS : call->op->each == clip ? 3 : call->op->least))
		return fail(EINVAL, "it has %zu inputs", call->inputs);
	if (run_elements(call))
		return -EINVAL;
	if (call->op->smooth)
		recognize(call);
	return 0;
}

#define EACH(title, inputs, known, function, ...) \
	{ .name = (title),                        \
	  .least = (inputs),                      \
	  .attributes = (known),                  \
	  .each = (function),                     \
	  __VA_ARGS__ }
#define CURVE(title, known, curve, ...) \
	{ .name = (title), .least = 1, .attributes = (known), .activation = (curve), __VA_ARGS__ }

const struct onnx_operator onnx_element_operators[] = {
	CURVE("Abs", "", ACT_ABS),
	CURVE("Cos", "", ACT_COS),
	CURVE("Elu", " alpha ", ACT_ELU, .alpha = 1),
	CURVE("Erf", "", ACT_ERF, .smooth = true),
	CURVE("Exp", "", ACT_EXP, .smooth = true),
	CURVE("HardSwish", "", ACT_HARDSWISH),
	CURVE("LeakyRelu", " alpha ", ACT_LEAKY_RELU, .alpha = (float)NET_USUAL_SLOPE),
	CURVE("Log", "", ACT_LOG, .smooth = true),
	CURVE("Mish", "", ACT_MISH),
	CURVE("Reciprocal", "", ACT_RECIPROCAL, .smooth = true),
	CURVE("Relu", "", ACT_RELU),
	CURVE("Sigmoid", "", ACT_SIGMOID, .smooth = true),
	CURVE("Sin", "", ACT_SIN),
	CURVE("Softplus", "", ACT_SOFTPLUS, .smooth = true),
	CURVE("Softsign", "", ACT_SOFTSIGN),
	CURVE("Sqrt", "", ACT_SQRT),
	CURVE("Tanh", "", ACT_TANH, .smooth = true),
	EACH("Add", 2, " broadcast ", add, .alpha = 1, .smooth = true),
	EACH("And", 2, "", multiply),
	EACH("Ceil", 1, "", round_off, .alpha = -1),
	EACH("Celu", 1, " alpha ", celu, .alpha = 1),
	EACH("Clip", 1, " min max ", clip),
	EACH("Div", 2, " broadcast ", divide, .smooth = true),
	EACH("Equal", 2, "", equal),
	EACH("Floor", 1, "", round_off, .alpha = 1),
	EACH("Gelu", 1, " approximate ", gelu),
	EACH("Greater", 2, "", compare, .alpha = 1, .smooth = true),
	EACH("GreaterOrEqual", 2, "", compare, .alpha = 1, .beta = 1, .smooth = true),
	EACH("HardSigmoid", 1, " alpha beta ", hard_sigmoid, .alpha = 0.2, .beta = 0.5,
	     .smooth = true),
	EACH("Less", 2, "", compare, .smooth = true),
	EACH("LessOrEqual", 2, "", compare, .beta = 1, .smooth = true),
	EACH("Max", 1, "", extreme, .alpha = 1),
	EACH("Mean", 1, "", mean, .alpha = 1),
	EACH("Min", 1, "", extreme, .alpha = -1),
	EACH("Mod", 2, " fmod ", modulo),
	EACH("Mul", 2, " broadcast ", multiply, .smooth = true),
	EACH("Neg", 1, "", negate, .smooth = true),
	EACH("Not", 1, "", negate, .alpha = 1),
	EACH("Or", 2, "", either),
	EACH("PRelu", 2, "", parametric_relu),
	EACH("Pow", 2, " broadcast ", power, .smooth = true),
	EACH("Selu", 1, " alpha gamma ", selu, .alpha = 1.6732632, .beta = 1.0507010),
	EACH("Sub", 2, " broadcast ", add, .alpha = -1, .smooth = true),
	EACH("Sum", 1, "", add, .alpha = 1),
	EACH("Swish", 1, " alpha ", swish, .alpha = 1),
	EACH("Where", 3, "", where, .smooth = true),
	{}
};
