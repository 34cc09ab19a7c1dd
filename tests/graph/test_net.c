/* Building a net: wiring, rules, shared parameters and the flow of gradients. Each layer of these
 * nets is one line. */
#include "base/text.h"
#include "support/fixture.h"

#include <string.h>

#define X INPUT("x", 2, 3)
#define DENSE(name, from, outputs, rest)                                                           \
    STEP(name, "InnerProduct", from, "inner_product_param { num_output: " #outputs " } " rest)
#define FROZEN "param { lr_mult: 0 } param { lr_mult: 0 }"

typedef struct built {
    cdo_document *document;
    cdo_net *net;
} built;

static void discard(built *b)
{
    cdo_net_destroy(b->net);
    cdo_document_destroy(b->document);
}

static cdo_status build(built *b, const char *text, cdo_net_options options, cdo_error *err)
{
    *b = (built){0};
    CDO_TRY(cdo_document_parse_net("net", text, (int64_t)strlen(text), &(cdo_load_options){0},
                                   &b->document, err));
    cdo_status status = cdo_net_create(cdo_document_root(b->document), &options, &b->net, err);
    if (status != CDO_OK)
        discard(b);
    return status;
}

static built must_build(const char *text, cdo_net_options options)
{
    built b;
    cdo_error err;
    assert_ok(build(&b, text, options, &err));
    return b;
}

static const cdo_net_options usual = {0};

static void refusals_give_the_line(void **state)
{
    (void)state;
    /* clang-format off */
    const struct {
        const char *net, *mentions[5];
    } cases[] = {
        {"name: 'empty'", {"no layers", "right file"}},
        {NAMED("a", "ReLU", "include { phase: TEST }"), {"no layers in phase TRAIN", "--stage"}},
        {X STEP("conv1", "ReLU", "x", "") STEP("b", "ReLU", "convl", ""),
         {"net:3:", "\"b\"", "bottom \"convl\"", "mean \"conv1\""}},
        {X STEP("a", "ReLU", "later", "") STEP("later", "ReLU", "x", ""),
         {"net:2:", "\"later\" on line 3"}},
        {X STEP("itself", "ReLU", "itself", ""), {"net:2:", "top of an earlier layer"}},
        {X STEP("a", "ReLU", "x", "") STEP("a", "TanH", "x", ""), {"net:3:", "\"a\" on line 2"}},
        {X NAMED("a", "Split", "bottom: 'x' top: 'y' top: 'y'"), {"net:2:", "already made"}},
        {X STEP("a", "ReLU", "x", "bottom: 'x'"), {"net:2:", "2 bottoms, but takes 1"}},
        {X STEP("a", "Eltwise", "x", ""), {"net:2:", "1 bottom, but takes 2 to"}},
        {X NAMED("a", "ReLU", "bottom: 'x'"), {"net:2:", "0 tops"}},
        {X STEP("a", "ReLU", "x", "\nloss_weight: 1 loss_weight: 2"), {"net:3:", "2 values of"}},
        {X STEP("a", "ReLU", "x", "\nloss_weight: inf"), {"net:3:", "finite"}},
        {X STEP("a", "ReLU", "x", "propagate_down: [true, true]"), {"net:2:", "propagate_down"}},
        {X STEP("a", "ReLU", "x", "include { phase: TEST }\nexclude { stage: 's' }"),
         {"net:3:", "both include and exclude"}},
        {INPUT("x", 2, 0), {"net:1:"}},
        {INPUT("x", 4194304, 4194304) STEP("a", "Concat", "x", "bottom: 'x'"),
         {"net:2:", "4194304 x 8388608", "limit"}},
        {X DENSE("a", "x", 3, "param {} param {}\nparam {}"), {"net:3:", "3 param blocks for 2"}},
        {X DENSE("a", "x", 3, "param { lr_mult: nan }"), {"net:2:", "finite"}},
        {X DENSE("a", "x", 3, "blobs { data: 1 }"), {"net:2:", "1 `blobs` for 2"}},
        {X DENSE("a", "x", 1, "blobs { data: 1 } blobs { data: 1 }"), {"net:2:", "is 1 x 3"}},
        {X DENSE("a", "x", 4, "param { name: 'w' }") DENSE("b", "a", 3, "param { name: 'w' }"),
         {"net:3:", "3 x 4 here", "4 x 3 in layer \"a\"", "PERMISSIVE"}},
        {X DENSE("a", "x", 4, "param { name: 'w' }")
           DENSE("b", "a", 4, "param { name: 'w' share_mode: PERMISSIVE }"),
         {"net:3:", "as many values"}},
        {X DENSE("a", "x", 3, "param { name: 'w' lr_mult: 1 }")
           DENSE("b", "a", 3, "param { name: 'w' lr_mult: 2 }"),
         {"net:3:", "lr_mult 2 here, but 1"}},
    };
    /* clang-format on */
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        built b;
        cdo_error err;
        testing_check_refusal(__FILE__, __LINE__, build(&b, cases[i].net, usual, &err), &err,
                              cases[i].mentions);
    }
}

static void work_in_place_makes_a_new_blob(void **state)
{
    (void)state;
    built b = must_build(X STEP("z", "TanH", "x", "") NAMED("r", "ReLU", "bottom: 'z' top: 'z'")
                             STEP("a", "TanH", "x", "")
                                 NAMED("loss", "EuclideanLoss", "bottom: 'x' bottom: 'x'"),
                         usual);
    assert_int_equal(b.net->blob_count, 5);
    assert_int_equal(cdo_net_find_blob(b.net, "z"), 2);
    assert_int_equal(cdo_net_find_blob(b.net, "r"), -1);
    assert_int_equal(b.net->blobs[0].reader_count, 4);
    /* Outputs go by name, and a loss without a top is none. */
    assert_int_equal(b.net->output_count, 2);
    assert_memory_equal(b.net->outputs, ((int[]){3, 2}), 2 * sizeof(int));
    assert_true(b.net->blobs[4].loss_weight == 1);
    discard(&b);
}

static void inputs_take_given_shapes(void **state)
{
    (void)state;
    cdo_named_shape given = {"x", CDO_SHAPE(7, 5)};
    cdo_net_options options = {.input_count = 1, .inputs = &given};
    built b = must_build(X DENSE("a", "x", 4, ""), options);
    assert_string_equal(cdo_shape_text(&b.net->blobs[1].shape).text, "7 x 4");
    assert_string_equal(cdo_shape_text(&b.net->params[0]->shape).text, "4 x 5");
    discard(&b);
    given.name = "a";
    cdo_error err;
    assert_refused(build(&b, X DENSE("a", "x", 4, ""), options, &err), "blob \"a\"", "has \"x\"");
}

static void rules_choose_the_layers(void **state)
{
    (void)state;
    /* clang-format off */
    const char *net = X
        STEP("a", "ReLU", "x", "include { phase: TEST }")
        STEP("b", "ReLU", "x", "exclude { phase: TEST }")
        STEP("c", "ReLU", "x", "include { min_level: 1 max_level: 2 }")
        STEP("d", "ReLU", "x", "include { stage: 'p' stage: 'q' }")
        STEP("e", "ReLU", "x", "include { not_stage: 'q' }")
        STEP("f", "ReLU", "x", "include { phase: TEST stage: 'p' } include { max_level: -1 }")
        STEP("g", "ReLU", "x", "exclude { stage: 'p' } exclude { min_level: 3 }");
    /* clang-format on */
    const struct {
        cdo_net_options options;
        const char *layers;
    } cases[] = {{{CDO_TRAIN, 0}, "xbeg"},    {{CDO_TEST, 1}, "xaceg"},
                 {{CDO_TRAIN, 2, 1}, "xbce"}, {{CDO_TEST, 3, 2}, "xadf"},
                 {{CDO_TRAIN, -1}, "xbefg"},  {{CDO_TRAIN, 3}, "xbe"}};
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        cdo_net_options options = cases[i].options;
        options.stages = (const char *[]){"p", "q"};
        built b = must_build(net, options);
        cdo_phrase names = {""};
        for (int l = 0; l < b.net->layer_count; l++)
            cdo_phrase_add(&names, "%s", b.net->layers[l].name);
        assert_string_equal(names.text, cases[i].layers);
        discard(&b);
    }
}

/* clang-format off */
static const char sharing_net[] = X
    DENSE("a", "x", 4, "param { name: 'w' decay_mult: 3 }")
    DENSE("b", "a", 3, "param { name: 'w' lr_mult: 2 share_mode: PERMISSIVE }")
    DENSE("c", "b", 4, "param { name: 'w' } include { phase: TEST }");
/* clang-format on */

static void parameters_are_shared_by_name(void **state)
{
    (void)state;
    built b = must_build(sharing_net, usual);
    const cdo_param *w = b.net->params[0];
    assert_int_equal(b.net->param_count, 3);
    assert_ptr_equal(b.net->layers[2].params[0].param, w);
    assert_string_equal(cdo_shape_text(&b.net->layers[2].params[0].shape).text, "3 x 4");
    assert_string_equal(w->owner->name, "a");
    assert_true(w->lr_mult == 2 && w->decay_mult == 3);
    discard(&b);
}

static void a_test_net_uses_the_training_nets_parameters(void **state)
{
    (void)state;
    built train = must_build(sharing_net, usual);
    cdo_net_options options = {.phase = CDO_TEST, .shares_with = train.net};
    built test = must_build(sharing_net, options);
    assert_int_equal(test.net->param_count, 4);
    assert_memory_equal(test.net->params, train.net->params, 3 * sizeof(cdo_param *));
    assert_ptr_equal(test.net->layers[3].params[0].param, train.net->params[0]);
    discard(&test);
    cdo_error err;
    assert_refused(build(&test, INPUT("x", 2, 5) DENSE("a", "x", 4, ""), options, &err),
                   "net:2:", "4 x 5 here", "4 x 3 in the training net");
    assert_refused(build(&test, X STEP("a", "PReLU", "x", ""), options, &err),
                   "net:2:", "1 parameters", "has 2");
    discard(&train);
}

/* For each layer that runs backward: its name, a digit for each bottom, and "w" if it learns. */
static cdo_phrase flow_of(const cdo_net *net)
{
    cdo_phrase flow = {""};
    for (const cdo_layer *l = net->layers; l < net->layers + net->layer_count; l++) {
        if (!net->flow[l->index].runs)
            continue;
        cdo_phrase_add(&flow, "%s%s", flow.text[0] ? " " : "", l->name);
        for (int i = 0; i < l->bottom_count; i++)
            cdo_phrase_add(&flow, "%d", net->flow[l->index].to_bottom[i]);
        if (l->param_count && l->params[0].wants_gradient)
            cdo_phrase_add(&flow, "w");
    }
    return flow;
}

static void gradients_flow_from_losses_to_what_learns(void **state)
{
    (void)state;
#define LOSS(rest) STEP("l", "EuclideanLoss", "b", "bottom: 'x' " rest)
#define TWO(first, second) X DENSE("a", "x", 3, first) DENSE("b", "a", 3, second)
    const char *cases[][2] = {
        {TWO("", "") LOSS(""), "a0w b1w l10"},
        {TWO(FROZEN, "") LOSS(""), "b0w l10"},
        {TWO("", FROZEN) LOSS(""), "a0w b1 l10"},
        {TWO(FROZEN, FROZEN) LOSS(""), ""},
        {TWO("", "") LOSS("loss_weight: 0"), ""},
        {TWO("loss_weight: 2", ""), "a0w"},
        {TWO("", "propagate_down: false") LOSS(""), "b0w l10"},
        {TWO("propagate_down: true", "") LOSS(""), "a1w b1w l11"},
        {TWO("", "") LOSS("") DENSE("aside", "a", 3, ""), "a0w b1w l10"},
        {"force_backward: true " TWO(FROZEN, "propagate_down: false"), "a1w b1w"},
        /* Labels take no gradient, even then. */
        {"force_backward: true " X INPUT("label", 2)
             STEP("l", "SoftmaxWithLoss", "x", "bottom: 'label'"),
         "l10"},
    };
    for (int i = 0; i < CDO_COUNT_OF(cases); i++) {
        built b = must_build(cases[i][0], usual);
        assert_string_equal(flow_of(b.net).text, cases[i][1]);
        discard(&b);
    }
}

static void label_rules_reach_the_source(void **state)
{
    (void)state;
    /* clang-format off */
    built b = must_build(X INPUT("label", 2, 1) STEP("flat", "Flatten", "label", "")
                         DENSE("a", "x", 9, "")
                         STEP("wide", "SoftmaxWithLoss", "a", "bottom: 'label'")
                         STEP("narrow", "SoftmaxWithLoss", "x", "bottom: 'flat'"), usual);
    /* clang-format on */
    assert_int_equal(b.net->layers[1].top_labels[0].classes, 3);
    assert_string_equal(b.net->layers[1].top_labels[0].reader->name, "narrow");
    discard(&b);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    built parsed = must_build(sharing_net, usual);
    bool reached = true;
    for (int64_t successes = 0; reached; successes++) {
        cdo_net *net;
        cdo_error err;
        cdo_fail_allocation_after(successes);
        cdo_status status = cdo_net_create(parsed.net->proto, &usual, &net, &err);
        reached = cdo_fail_allocation_after(-1);
        assert_int_equal(status, reached ? CDO_NO_MEMORY : CDO_OK);
        cdo_net_destroy(net);
    }
    discard(&parsed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_give_the_line),
        cmocka_unit_test(work_in_place_makes_a_new_blob),
        cmocka_unit_test(inputs_take_given_shapes),
        cmocka_unit_test(rules_choose_the_layers),
        cmocka_unit_test(parameters_are_shared_by_name),
        cmocka_unit_test(a_test_net_uses_the_training_nets_parameters),
        cmocka_unit_test(gradients_flow_from_losses_to_what_learns),
        cmocka_unit_test(label_rules_reach_the_source),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
