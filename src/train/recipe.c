#include "train/recipe.h"

#include <math.h>
#include <string.h>

enum { MOST_AVERAGED_LOSSES = 1000000 };

typedef enum policy_kind { FIXED, STEP, EXP, INV, MULTISTEP, POLY, SIGMOID } policy_kind;

static const struct cdo_rate_policy {
    const char *name;
    policy_kind kind;
    const char *needs[2];
    const char *formula;
} policies[] = {
    {"fixed", FIXED, {NULL}, "base_lr"},
    {"step", STEP, {"stepsize", "gamma"}, "base_lr * gamma ^ floor(iter / stepsize)"},
    {"exp", EXP, {"gamma"}, "base_lr * gamma ^ iter"},
    {"inv", INV, {"gamma", "power"}, "base_lr * (1 + gamma * iter) ^ -power"},
    {"multistep", MULTISTEP, {"stepvalue", "gamma"}, "base_lr * gamma ^ (stepvalues passed)"},
    {"poly", POLY, {"power"}, "base_lr * (1 - iter / max_iter) ^ power"},
    {"sigmoid", SIGMOID, {"stepsize", "gamma"}, "base_lr / (1 + exp(-gamma * (iter - stepsize)))"},
};

/* In the order of cdo_update_method. */
static const char *const method_names[] = {"SGD",     "Nesterov", "AdaGrad",
                                           "RMSProp", "AdaDelta", "Adam"};

/* Finds a string field's value among `names`. */
static cdo_status read_choice(cdo_msg solver, const char *field, const char *const *names,
                              int count, int *choice, cdo_error *err)
{
    cdo_near_match match = {.word = cdo_msg_string(solver, field)};
    cdo_phrase all = {""};
    for (*choice = 0; *choice < count; ++*choice) {
        if (strcmp(names[*choice], match.word) == 0)
            return CDO_OK;
        cdo_near_match_offer(&match, names[*choice]);
        cdo_phrase_add(&all, "%s\"%s\"", *choice ? ", " : "", names[*choice]);
    }
    if (!cdo_msg_has(solver, field))
        return cdo_fail_at(err, solver.place, "%s is missing; add one of %s", field, all.text);
    return cdo_fail_at(err, cdo_msg_place(solver, field), "%s is \"%s\", but must be one of %s%s",
                       field, match.word, all.text, cdo_near_match_text(&match).text);
}

static cdo_status read_count(cdo_msg solver, const char *field, int64_t min, int64_t max,
                             int64_t *value, cdo_error *err)
{
    *value = cdo_msg_int(solver, field);
    if (*value < min || *value > max)
        return cdo_fail_at(err, cdo_msg_place(solver, field),
                           "%s is %" PRId64 "; make it at %s %" PRId64, field, *value,
                           *value < min ? "least" : "most", *value < min ? min : max);
    return CDO_OK;
}

/* Refuses a value outside [low, high), and any that is not finite. */
static cdo_status check_real(cdo_msg solver, const char *field, float low, float high,
                             cdo_error *err)
{
    float value = cdo_msg_float(solver, field);
    if (isfinite(value) && value >= low && value < high)
        return CDO_OK;
    (void)cdo_fail_at(err, cdo_msg_place(solver, field), "%s is %g; make it a finite number", field,
                      value);
    if (isfinite(low))
        cdo_error_append(err, " of at least %g", low);
    if (isfinite(high))
        cdo_error_append(err, " and below %g", high);
    return CDO_BAD_INPUT;
}

static cdo_status read_method(cdo_msg solver, cdo_recipe *recipe, cdo_error *err)
{
    static const char *const penalties[] = {"L2", "L1"};
    int method, penalty;
    CDO_TRY(read_choice(solver, "type", method_names, CDO_COUNT_OF(method_names), &method, err));
    CDO_TRY(read_choice(solver, "regularization_type", penalties, 2, &penalty, err));
    const char *decay = method == CDO_RMSPROP ? "rms_decay" : "momentum2";
    recipe->type = method_names[method];
    recipe->rule = (cdo_update_rule){.method = (cdo_update_method)method,
                                     .weight_decay = cdo_msg_float(solver, "weight_decay"),
                                     .l1 = penalty == 1,
                                     .momentum = cdo_msg_float(solver, "momentum"),
                                     .momentum2 = cdo_msg_float(solver, decay),
                                     .delta = cdo_msg_float(solver, "delta")};

    if ((method == CDO_ADAGRAD || method == CDO_RMSPROP) && recipe->rule.momentum != 0)
        return cdo_fail_at(err, cdo_msg_place(solver, "momentum"),
                           "momentum is %g, but the %s solver has none; remove it",
                           recipe->rule.momentum, recipe->type);
    if (method == CDO_ADAM || method == CDO_RMSPROP)
        CDO_TRY(check_real(solver, decay, 0, 1, err));
    if (method == CDO_ADAM)
        CDO_TRY(check_real(solver, "momentum", 0, 1, err));
    CDO_TRY(check_real(solver, "momentum", -INFINITY, INFINITY, err));
    CDO_TRY(check_real(solver, "weight_decay", -INFINITY, INFINITY, err));
    return check_real(solver, "delta", 0, INFINITY, err);
}

static cdo_status read_policy(cdo_msg solver, cdo_recipe *recipe, cdo_error *err)
{
    const char *names[CDO_COUNT_OF(policies)];
    for (int i = 0; i < CDO_COUNT_OF(policies); i++)
        names[i] = policies[i].name;
    int choice;
    CDO_TRY(read_choice(solver, "lr_policy", names, CDO_COUNT_OF(policies), &choice, err));
    const struct cdo_rate_policy *policy = recipe->policy = &policies[choice];
    /* Caffe reads a missing field as 0, which silently stops learning or ignores the policy. */
    if (!cdo_msg_has(solver, "base_lr"))
        return cdo_fail_at(err, solver.place,
                           "base_lr is missing, so nothing would be learned; add it, such as "
                           "base_lr: 0.01");
    for (int i = 0; i < CDO_COUNT_OF(policy->needs) && policy->needs[i]; i++)
        if (!cdo_msg_has(solver, policy->needs[i]))
            return cdo_fail_at(err, cdo_msg_place(solver, "lr_policy"),
                               "lr_policy \"%s\" needs %s, as its rate is %s; add that field, or "
                               "use \"fixed\"",
                               policy->name, policy->needs[i], policy->formula);

    if (policy->kind == STEP || policy->kind == SIGMOID)
        CDO_TRY(read_count(solver, "stepsize", 1, INT32_MAX, &recipe->stepsize, err));
    if (policy->kind != FIXED && policy->kind != POLY)
        CDO_TRY(check_real(solver, "gamma", 0, INFINITY, err));
    CDO_TRY(check_real(solver, "base_lr", -INFINITY, INFINITY, err));
    CDO_TRY(check_real(solver, "power", -INFINITY, INFINITY, err));
    recipe->base_lr = cdo_msg_float(solver, "base_lr");
    recipe->gamma = cdo_msg_float(solver, "gamma");
    recipe->power = cdo_msg_float(solver, "power");
    return CDO_OK;
}

/* NVCaffe 0.17's files are read, but its extra schedules are not run, and ignoring one would
 * silently train another model. */
static cdo_status refuse_unsupported(cdo_msg solver, cdo_error *err)
{
    const char *field = NULL;
    if (cdo_msg_int(solver, "rampup_interval") > 0)
        field = "rampup_interval";
    else if (cdo_msg_float(solver, "min_lr") != 0)
        field = "min_lr";
    else if (cdo_msg_bool(solver, "larc"))
        field = "larc";
    else if (strcmp(cdo_msg_string(solver, "momentum_policy"), "fixed") != 0)
        field = "momentum_policy";
    else if (strcmp(cdo_msg_string(solver, "weight_decay_policy"), "fixed") != 0)
        field = "weight_decay_policy";
    if (field)
        return cdo_fail_at(err, cdo_msg_place(solver, field),
                           "%s, from NVCaffe 0.17, is not supported; remove it to train without",
                           field);
    return CDO_OK;
}

cdo_status cdo_recipe_read(cdo_msg solver, cdo_recipe *recipe, cdo_error *err)
{
    *recipe = (cdo_recipe){.proto = solver};
    CDO_TRY(read_method(solver, recipe, err));
    CDO_TRY(read_policy(solver, recipe, err));
    CDO_TRY(refuse_unsupported(solver, err));
    CDO_TRY(read_count(solver, "max_iter", 0, INT32_MAX, &recipe->max_iter, err));
    CDO_TRY(read_count(solver, "iter_size", 1, INT32_MAX, &recipe->iter_size, err));
    CDO_TRY(
        read_count(solver, "average_loss", 1, MOST_AVERAGED_LOSSES, &recipe->average_loss, err));
    CDO_TRY(read_count(solver, "display", 0, INT32_MAX, &recipe->display, err));
    CDO_TRY(read_count(solver, "test_interval", 0, INT32_MAX, &recipe->test_interval, err));
    CDO_TRY(read_count(solver, "snapshot", 0, INT32_MAX, &recipe->snapshot, err));
    CDO_TRY(check_real(solver, "clip_gradients", -INFINITY, INFINITY, err));
    recipe->clip_gradients = cdo_msg_float(solver, "clip_gradients");
    return CDO_OK;
}

double cdo_recipe_rate(const cdo_recipe *recipe, int64_t iter, int64_t *step, const cdo_log *log)
{
    double base = recipe->base_lr, gamma = recipe->gamma;
    switch (recipe->policy->kind) {
    case STEP:
        *step = iter / recipe->stepsize;
        return base * pow(gamma, (double)*step);
    case MULTISTEP: /* at most one step an iteration, even where stepvalues repeat */
        if (*step < cdo_msg_count(recipe->proto, "stepvalue") &&
            iter >= cdo_msg_int_at(recipe->proto, "stepvalue", (int)*step)) {
            ++*step;
            cdo_info(log, "MultiStep Status: Iteration %" PRId64 ", step = %" PRId64, iter, *step);
        }
        return base * pow(gamma, (double)*step);
    case EXP:
        return base * pow(gamma, (double)iter);
    case INV:
        return base * pow(1 + gamma * (double)iter, -recipe->power);
    case POLY: /* a caller may step past max_iter, where Caffe's formula gives NaN */
        return iter >= recipe->max_iter
                   ? 0
                   : base * pow(1 - (double)iter / (double)recipe->max_iter, recipe->power);
    case SIGMOID:
        return base / (1 + exp(-gamma * (double)(iter - recipe->stepsize)));
    default:
        return base;
    }
}

cdo_update_rule cdo_recipe_rule(const cdo_recipe *recipe, int64_t iter, double rate)
{
    cdo_update_rule rule = recipe->rule;
    double t = (double)(iter + 1);
    if (rule.method == CDO_ADAM)
        rate *= sqrt(1 - pow(rule.momentum2, t)) / (1 - pow(rule.momentum, t));
    rule.rate = (float)rate;
    rule.gradient_scale = 1.0f / (float)recipe->iter_size;
    return rule;
}
