classdef GazeStream < handle
    %GAZESTREAM The gazestream client for MATLAB and Octave. It needs no toolbox.
    %
    %   client = GazeStream('http://127.0.0.1:8765');
    %   client.start_trial('1', struct('aois', GazeStream.grid([0 0 1280 1024], 3, 3)));
    %   xy = client.gaze();
    %   result = client.end_trial();
    %
    %   Options are 'stream', 'token', 'timeout_s' and 'timer' (GetSecs, if there is one).
    %   Positions are screen pixels, origin top left, y down. Errors have the id gazestream:CODE.

    properties (Constant, Access = private)
        FRESH_S = 0.25  % gaze older than this reads as []
        READ_S = 0.05   % the longest that a read waits
        REST_S = 1      % after a read fails, reads return at once for this long
        DRIFT = 1e-4    % how fast two computers' clocks may part
    end

    properties (Access = private)
        url
        stream
        token
        timeout_s
        timer
        last_result
        offset_s = 0
        synchronised_s = -Inf
        failed_s = -Inf
        open_trial = ''
        abandoned = ''
    end

    methods
        function self = GazeStream(url, varargin)
            if nargin < 1, url = 'http://127.0.0.1:8765'; end
            started = tic;
            default_timer = @() toc(started);
            if exist('GetSecs', 'file'), default_timer = @GetSecs; end
            options = inputParser;
            options.addParameter('stream', '');
            options.addParameter('token', '');
            options.addParameter('timeout_s', 5);
            options.addParameter('timer', default_timer);
            options.parse(varargin{:});
            self.url = regexprep(char(url), '/$', '');
            self.stream = char(options.Results.stream);
            self.token = char(options.Results.token);
            self.timeout_s = options.Results.timeout_s;
            self.timer = options.Results.timer;
            self.synchronise(self.timeout_s);
        end

        function xy = gaze(self)
            % The newest position, or [] if the eye is lost or the sample is not fresh.
            [message, age_s] = self.read('gaze');
            xy = [];
            if ~isempty(message) && age_s < self.FRESH_S && ~isempty(message.x_px)
                xy = [message.x_px(end), message.y_px(end)];
            end
            if any(isnan(xy)), xy = []; end
        end

        function age_s = age(self)
            % Seconds since the tracker took the newest sample; Inf if that is unknown.
            [~, age_s] = self.read('status');
        end

        function message = fixation(self)
            % The fixation.start of the fixation in progress, or [].
            [message, age_s] = self.read('fixation');
            if age_s >= self.FRESH_S || isfield(message, 'end_s'), message = []; end
        end

        function message = sr(self)
            % The open trial's latest sr, with matrix(receiver, sender), or [].
            message = self.read_of_open_trial('sr');
        end

        function message = relevance(self)
            % The open trial's latest relevance, or [].
            message = self.read_of_open_trial('relevance');
        end

        function message = status(self)
            % The latest status. Its state is live, stale, lost or disconnected.
            message = self.read('status');
            if isempty(message), message = struct('state', 'disconnected'); end
        end

        function t_s = clock(self, moment_s)
            % The service's time now, or at a moment on the timer, such as a flip.
            if nargin < 2, moment_s = self.now_s(); end
            if self.now_s() - max(self.synchronised_s, self.failed_s) > self.REST_S
                try
                    self.synchronise(self.READ_S);
                catch
                    self.failed_s = self.now_s();  % the last offset still serves
                end
            end
            t_s = moment_s + self.offset_s;
        end

        function start_trial(self, name, layout, varargin)
            % Open a trial. Options are 't_s', 'participant', 'item' and 'practice'.
            fields = self.stamped('trial', name, 'layout', GazeStream.listed(layout), varargin{:});
            self.discard_abandoned();
            self.command('trial.start', fields);
            self.open_trial = fields.trial;
        end

        function update_layout(self, layout, varargin)
            % Replace the open trial's layout, now or at 't_s'.
            self.command('layout.update', self.stamped('layout', GazeStream.listed(layout), varargin{:}));
        end

        function result = end_trial(self, varargin)
            % End the trial. Options are 't_s', 'reason', 'correct', 'discard' and 'labels'.
            fields = self.stamped(varargin{:});
            if ~isempty(self.open_trial), fields.trial = self.open_trial; end
            result = self.command('trial.end', fields);
            self.last_result = result;
            self.open_trial = '';
        end

        function result = trial(self, name, layout, body, varargin)
            % Run the function BODY as a trial, which it may end itself. An error in it discards the trial.
            self.start_trial(name, layout, varargin{:});
            try
                body();
                if ~isempty(self.open_trial), self.end_trial(); end
                result = self.last_result;
            catch failure
                self.abandoned = self.open_trial;
                self.open_trial = '';
                self.discard_abandoned();
                rethrow(failure);
            end
        end

        function results = validate(self, show, points)
            % Call SHOW(x_px, y_px) for each row of POINTS, and measure the gaze error there.
            for n = 1:size(points, 1)
                show(points(n, 1), points(n, 2));
                pause(1.3);  % the service measures the last half second, by when the eye has settled
                fields = self.stamped('x_px', points(n, 1), 'y_px', points(n, 2), 'first', n == 1);
                results(n) = self.command('validation.point', fields); %#ok<AGROW>
            end
        end
    end

    methods (Static)
        function aois = grid(rect, rows, columns)
            % AOIs named '1', '2' and so on that tile RECT (left, top, width, height), row by row.
            cell_px = [rect(3) / columns, rect(4) / rows];
            for n = rows * columns:-1:1
                corner = [rect(1), rect(2)] + cell_px .* [mod(n - 1, columns), floor((n - 1) / columns)];
                aois(n) = struct('name', num2str(n), 'rect', [corner, cell_px]);
            end
        end

        function area = aoi(name, bounds)
            % An AOI from a Psychtoolbox rectangle (left, top, right, bottom).
            area = struct('name', num2str(name), 'rect', GazeStream.sized(bounds(:)'));
        end

        function result = sentence(name, words, bounds)
            % A sentence from a cell array of words, and a row of Psychtoolbox BOUNDS for each.
            boxes = struct('text', words(:), 'rect', num2cell(GazeStream.sized(bounds), 2));
            result = struct('name', num2str(name), 'words', boxes);
        end
    end

    methods (Access = private)
        function t_s = now_s(self)
            t_s = feval(self.timer);
        end

        function synchronise(self, timeout_s)
            % Most of an exchange goes on sending, so time the answer's arrival and keep the promptest.
            for n = 1:3
                asked_s = self.now_s();
                reply = self.request('clock', '{}', timeout_s);
                answered_s = self.now_s();
                kept_s = self.offset_s - self.DRIFT * (answered_s - self.synchronised_s);
                if kept_s > reply.result.t_s - asked_s, kept_s = -Inf; end  % a clock has jumped
                self.offset_s = max(kept_s, reply.result.t_s - answered_s);
                self.synchronised_s = answered_s;
            end
        end

        function [message, age_s] = read(self, topic)
            message = [];
            age_s = Inf;
            if self.now_s() - self.failed_s < self.REST_S, return; end
            try
                reply = self.request('get', jsonencode(struct('topic', topic)), self.READ_S);
            catch
                self.failed_s = self.now_s();
                return;
            end
            if ~isempty(reply.age_s), age_s = reply.age_s; end
            if isfield(reply.result, 'type'), message = reply.result; end
        end

        function message = read_of_open_trial(self, topic)
            message = self.read(topic);
            if ~isempty(message) && ~strcmp(message.trial, self.open_trial), message = []; end
        end

        function fields = stamped(self, varargin)
            % Stamped here, so that the time holds however late the command arrives.
            fields = struct();
            for n = 1:2:numel(varargin)
                [key, value] = varargin{n:n + 1};
                if any(strcmp(key, {'trial', 'participant', 'item'})), value = num2str(value); end
                if any(strcmp(key, {'practice', 'correct', 'discard'})), value = logical(value); end
                fields.(key) = value;
            end
            if ~isfield(fields, 't_s'), fields.t_s = self.clock(); end
        end

        function result = command(self, kind, fields)
            % Send a command, again and again while the service is unreachable, until the timeout.
            body = jsonencode(fields);
            deadline_s = self.now_s() + self.timeout_s;
            while true
                try
                    reply = self.request(kind, body, max(deadline_s - self.now_s(), self.READ_S));
                    result = reply.result;
                    return;
                catch failure
                    if ~strcmp(failure.identifier, 'gazestream:unreachable'), rethrow(failure); end
                    if self.now_s() >= deadline_s
                        if isfield(fields, 'trial'), self.abandoned = fields.trial; end
                        rethrow(failure);
                    end
                    pause(0.2);
                end
            end
        end

        function discard_abandoned(self)
            % A trial that may have been left open must not block the next.
            if isempty(self.abandoned), return; end
            try
                body = jsonencode(struct('trial', self.abandoned, 'discard', true));
                self.request('trial.end', body, self.timeout_s);
            catch failure
                if strcmp(failure.identifier, 'gazestream:unreachable'), return; end
            end
            self.abandoned = '';
        end

        function reply = request(self, kind, body, timeout_s)
            address = [self.url '/api/' kind];
            if ~isempty(self.stream)
                address = [address '?stream=' sprintf('%%%02X', unicode2native(self.stream, 'UTF-8'))];
            end
            headers = {'Content-Type', 'application/json'};
            if ~isempty(self.token), headers(2, :) = {'Authorization', ['Bearer ' self.token]}; end
            try
                if usejava('jvm')
                    text = GazeStream.post_by_java(address, headers, body, timeout_s);
                else
                    text = GazeStream.post_by_curl(address, headers, body, timeout_s);
                end
                reply = jsondecode(text);
            catch failure
                error('gazestream:unreachable', 'No answer from %s. Is gazestream serving there? (%s)', ...
                    self.url, strtok(failure.message, char(10)));
            end
            if isfield(reply, 'code'), error(['gazestream:' reply.code], '%s', reply.message); end
        end
    end

    % webwrite hides the service's error messages, and Octave's cannot send JSON at all.
    methods (Static, Access = private)
        function text = post_by_java(address, headers, body, timeout_s)
            proxies = javaMethod('forName', 'java.lang.Class', 'java.net.Proxy');
            target = javaObject('java.net.URL', address);
            link = target.openConnection(proxies.getField('NO_PROXY').get([]));
            link.setConnectTimeout(ceil(1000 * timeout_s));
            link.setReadTimeout(ceil(1000 * timeout_s));
            link.setDoOutput(true);
            for n = 1:size(headers, 1)
                link.setRequestProperty(headers{n, 1}, headers{n, 2});
            end
            writer = javaObject('java.io.PrintStream', link.getOutputStream(), false, 'UTF-8');
            writer.print(body);
            writer.close();
            if link.getResponseCode() < 400
                source = link.getInputStream();
            else
                source = link.getErrorStream();
            end
            scanner = javaObject('java.util.Scanner', source, 'UTF-8');
            text = char(scanner.useDelimiter('\A').next());
            scanner.close();
        end

        function text = post_by_curl(address, headers, body, timeout_s)
            % Everything goes through a file, so that the shell never sees users' text or the token.
            limit = sprintf('%.3f', timeout_s);
            settings = {'url', address; 'data-raw', body; 'max-time', limit; 'noproxy', '*'};
            for n = 1:size(headers, 1)
                settings(end + 1, :) = {'header', [headers{n, 1} ': ' headers{n, 2}]}; %#ok<AGROW>
            end
            settings = strrep(strrep(settings', '\', '\\'), '"', '\"');
            file = tempname();
            removal = onCleanup(@() delete(file));
            if isunix() && size(headers, 1) > 1, system(['umask 077; touch "' file '"']); end
            id = fopen(file, 'w');
            fwrite(id, unicode2native(sprintf('%s = "%s"\n', settings{:}), 'UTF-8'));
            fclose(id);
            [failed, text] = system(['curl -q -sS --stderr - -K "' file '"']);
            if failed, error('gazestream:curl', '%s', text); end
        end

        function layout = listed(layout)
            % jsonencode writes a struct array of one element as an object, but a cell array as a list.
            for key = {'aois', 'sentences', 'words'}
                if ~isfield(layout, key{1}), continue; end
                items = layout.(key{1});
                if ~iscell(items), items = num2cell(items); end
                for n = 1:numel(items)
                    items{n} = GazeStream.listed(items{n});
                end
                layout.(key{1}) = items(:)';
            end
        end

        function rects = sized(bounds)
            rects = [bounds(:, 1:2), bounds(:, 3:4) - bounds(:, 1:2)];
        end
    end
end
