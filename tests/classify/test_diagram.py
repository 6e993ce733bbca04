from pbfast.figures.diagram import diagram


def test_a_stage_has_its_whole_name_or_a_mark_where_it_is_cut():
    blocks = [
        {"stage": stage, "shape": [8], "layers": ["Linear"], "parameters": 1}
        for stage in ("global_pool", "a_very_long_name_of_a_stage")
    ]
    texts = {text.get_text() for text in diagram("net", [3, 8, 8], blocks).axes[0].texts}
    assert {"global_pool", "…e_of_a_stage"} <= texts
