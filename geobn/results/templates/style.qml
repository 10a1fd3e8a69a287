<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
{% macro options(values) %}
<Option type="Map">
{% for name, value in values.items() %}
  <Option type="QString" name="{{ name }}" value="{{ value }}"/>
{% endfor %}
</Option>
{% endmacro %}
<qgis version="3.22.0" styleCategories="Symbology|Labeling|Fields|MapTips|Temporal" labelsEnabled="{{ 1 if style and style.label_field else 0 }}">
{% if style %}
<renderer-v2 type="RuleRenderer" symbollevels="0">
  <rules key="root">
  {% for rule in style.rules %}
    <rule key="rule{{ loop.index0 }}" symbol="{{ loop.index0 }}" label="{{ rule.label }}" filter="{{ rule.expression(style.field) }}"/>
  {% endfor %}
  </rules>
  <symbols>
  {% for rule in style.rules %}
    <symbol name="{{ loop.index0 }}" type="{{ 'marker' if style.points else 'fill' if style.polygons else 'line' }}" alpha="1" clip_to_extent="1">
    {% if style.points %}
      <layer class="SimpleMarker" enabled="1" pass="{{ loop.index0 }}">
        {{ options({"name": "circle", "color": rule.colour, "size": rule.size_mm, "size_unit": "MM",
                    "outline_color": "#ffffff", "outline_width": 0.25, "outline_width_unit": "MM"}) }}
      </layer>
    {% elif style.polygons %}
      <layer class="SimpleFill" enabled="1" pass="{{ loop.index0 }}">
        {{ options({"color": "#99" + rule.colour[1:], "style": "no" if style.hollow else "solid", "outline_color": rule.colour,
                    "outline_width": rule.size_mm / 2, "outline_width_unit": "MM", "joinstyle": "round"}) }}
      </layer>
    {% else %}
      <layer class="SimpleLine" enabled="1" pass="{{ loop.index0 }}">
        {{ options({"line_color": rule.colour, "line_width": rule.size_mm, "line_width_unit": "MM",
                    "line_style": "dash" if rule.dashed else "solid", "joinstyle": "round",
                    "capstyle": "flat" if rule.dashed else "round", "offset_unit": "MM"}) }}
      {% if style.by_direction and rule.between %}
        <data_defined_properties>
          <Option type="Map">
            <Option type="Map" name="properties">
              <Option type="Map" name="offset">
                <Option type="bool" name="active" value="true"/>
                <Option type="QString" name="expression" value="&quot;direction&quot; * {{ rule.size_mm / 2 }}"/>
                <Option type="int" name="type" value="3"/>
              </Option>
            </Option>
            <Option type="QString" name="type" value="collection"/>
          </Option>
        </data_defined_properties>
      {% endif %}
      </layer>
    {% endif %}
    </symbol>
  {% endfor %}
  </symbols>
</renderer-v2>
{% if style.label_field %}
<labeling type="simple">
  <settings>
    <text-style fieldName="{{ style.label_field }}" isExpression="0" fontSize="8" fontWeight="50" textOpacity="1" textColor="31,41,51,255" allowHtml="0">
      <text-buffer bufferDraw="1" bufferOpacity="1" bufferNoFill="0" bufferSize="0.7" bufferSizeUnits="MM" bufferColor="255,255,255,255"/>
    </text-style>
    <placement placement="0" dist="1.5" distUnits="MM"/>
    <rendering drawLabels="1" scaleVisibility="1" scaleMin="0" scaleMax="15000"/>
  </settings>
</labeling>
{% endif %}
{% endif %}
{% if style %}
<mapTip enabled="1">{% for field in style.tip or (aliases | list)[:7] if field in aliases %}{{ "<b>" ~ aliases[field] ~ "</b>: [% " ~ style.shown(field) ~ " %]<br>" }}{% endfor %}</mapTip>
{% endif %}
{% if style and style.time %}
<temporal enabled="1" mode="{{ style.time | length }}" startField="{{ style.time[0] }}" endField="{{ style.time[-1] }}" fixedDuration="0" durationUnit="s" accumulate="0"/>
{% endif %}
<aliases>
{% for field, alias in aliases.items() %}
  <alias field="{{ field }}" index="{{ loop.index }}" name="{{ alias }}"/>
{% endfor %}
</aliases>
</qgis>
